"""Names and figures as the page shows them."""

from moorage.wire.wording import plain

UNITS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def unit_for(seconds: float) -> str:
    """The largest of which there are a few."""
    return next((name for name, length in UNITS.items() if seconds >= 3 * length), "seconds")


def shortened(name: str, most: int) -> str:
    """Both ends stay, since like names often differ only at one of them."""
    name, half = plain(name), (most - 1) // 2
    return name if len(name) <= most else f"{name[:half]}…{name[-half:]}"

"""Names, counts and lengths of time as messages, tables and pages show them."""

from collections.abc import Sequence


def plain(text: str) -> str:
    """The text on one line, with control and other invisible characters spelt out as escapes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "…"] if len(names) > most else names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def length(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    if (whole := round(seconds)) < 3600:
        parts = zip(divmod(whole, 60), "ms", strict=True)
    elif (minutes := round(seconds / 60)) < 1440:
        parts = zip(divmod(minutes, 60), "hm", strict=True)
    else:
        parts = zip(divmod(round(seconds / 3600), 24), "dh", strict=True)
    return " ".join(f"{count:,}{unit}" for count, unit in parts if count)

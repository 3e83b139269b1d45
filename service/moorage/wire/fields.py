"""What the structs on the wire share: their base, the limits on input, and field checks.

The log is read back through the same structs, so a limit or a check may be loosened in a later
release but never tightened. A new limit belongs on the input path, as those in `totals` are.
"""

import json
from collections.abc import Collection
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta

from moorage.wire.quantity import Quantity, thousandths

MAX_EVENT_BYTES = 2 * 1024 * 1024
MAX_CLAIMS = 128
MAX_AMOUNTS = 128

Name = Annotated[str, Meta(max_length=400)]
ShortName = Annotated[str, Meta(max_length=128)]
Text = Annotated[str, Meta(max_length=4096)]
Labels = Annotated[dict[Text, Text], Meta(max_length=1024)]
Amounts = Annotated[dict[Name, Quantity], Meta(max_length=MAX_AMOUNTS)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Size = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Time = Annotated[datetime, Meta(tz=True)]

FEW = Meta(max_length=256)
MANY = Meta(max_length=10_000)


class Wire(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Unknown fields are skipped when decoding, so they never reach the log."""


def field_error(field: str, problem: str) -> ValueError:
    """For `__post_init__`: msgspec adds the struct's own path, and `diagnosis` joins the two."""
    return ValueError(f".{field}: {problem}")


def quoted(value: object) -> str:
    if isinstance(value, dict | list):  # it may hold secrets, and messages are logged
        return "a mapping" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else f"{text[:79]}…"


def check_choice(field: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        listed = ", ".join(choice for choice in choices if choice)
        raise field_error(field, f"{quoted(value)} is not known; write one of {listed}")


def check_amounts(field: str, amounts: Amounts) -> None:
    for resource in amounts:
        try:
            thousandths(amounts[resource])
        except ValueError as error:
            raise field_error(f"{field}.{resource}".removeprefix("."), str(error)) from None


def stated(time: datetime) -> datetime | None:
    """None for the time of a log whose input has not given one yet."""
    return time if time.timestamp() else None

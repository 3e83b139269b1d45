"""What a source hands to the loop."""

from moorage.wire.errors import InvalidEvent
from moorage.wire.events import Event

Input = tuple[Event | InvalidEvent, str]  # what was read, and where it lies

"""What the spec of each foreign kind provides."""

from collections.abc import Iterator
from typing import Any

from moorage.wire.fields import Wire

Data = dict[str, Any]


class ForeignSpec(Wire):
    """It declares what is translated or refused. Files warn of any other field."""

    def translate(self, name: str) -> Wire:
        """Moorage's spec for the object of that name. Raises ValueError if it would be misread."""
        raise NotImplementedError

    def caveats(self) -> Iterator[str]:
        """`path: problem; remedy` for what is declared, yet means less here than at home."""
        return iter(())

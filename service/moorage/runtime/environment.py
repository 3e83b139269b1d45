"""Secrets, which come from the environment or from files and never from a flag."""

import os
from pathlib import Path

from moorage.wire.errors import MoorageError


def secret(variable: str) -> str | None:
    """The variable's value, or else the contents of the file that VARIABLE_FILE names."""
    if value := os.environ.get(variable):
        return value
    if not (path := os.environ.get(f"{variable}_FILE")):
        return None
    try:
        return Path(path).read_text(encoding="utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise MoorageError(f"{variable}_FILE: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise MoorageError(f"{variable}_FILE: {path} is not UTF-8 text") from None

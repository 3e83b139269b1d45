"""Reading a configuration file."""

from pathlib import Path

import yaml

from moorage.wire.config import Config, parse_config
from moorage.wire.errors import InvalidConfig


def load_config(path: Path | None) -> Config:
    """The configuration in a YAML or JSON file, or the default one. Errors name the file."""
    if path is None:
        return parse_config(None)
    try:
        return parse_config(yaml.safe_load(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InvalidConfig(f"{path}: {error.strerror}") from None
    except (InvalidConfig, UnicodeDecodeError, yaml.YAMLError) as error:
        raise InvalidConfig(f"{path}: {error}") from None

"""Telling the operator what a new leader's configuration has changed."""

import logging

from moorage.wire.config import Config
from moorage.wire.settings import changed_settings

logger = logging.getLogger(__name__)


def log_changes(old: Config, new: Config) -> None:
    for setting, before, after in changed_settings(old, new):
        values = {"setting": setting, "from": before, "to": after}
        logger.warning("configuration changed", extra=values)

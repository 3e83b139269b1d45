"""Telling the operator what a new leader's configuration has changed."""

import logging
from collections.abc import Iterator

import msgspec

from moorage.wire.config import Config

logger = logging.getLogger(__name__)


def log_changes(old: Config, new: Config) -> None:
    before, after = dict(_settings(old)), dict(_settings(new))
    for setting in before | after:
        if before.get(setting) != after.get(setting):
            values = {"from": before.get(setting), "to": after.get(setting)}
            logger.warning("configuration changed", extra={"setting": setting, **values})


def _settings(config: Config) -> Iterator[tuple[str, object]]:
    """Those in force, defaults included. Without `profiles` there is one, for every scheduler."""
    yield from _leaves("preemption", config.preemption)
    yield "antiAffinityMatch", config.anti_affinity_match
    yield from _leaves("sharing", config.sharing)
    yield from _leaves("holds", config.holds)
    yield "profiles", [each.scheduler_name for each in config.profiles]
    for each in config.profiles or [config.fallback]:
        yield from _leaves(f"profiles.{each.scheduler_name}", each)


def _leaves(path: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, msgspec.Struct):
        for field in msgspec.structs.fields(value):
            yield from _leaves(f"{path}.{field.encode_name}", getattr(value, field.name))
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(f"{path}.{key}", each)
    else:
        yield path, msgspec.to_builtins(value)

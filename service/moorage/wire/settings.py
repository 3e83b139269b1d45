"""A configuration as a list of the settings in force, each named by its effect."""

from typing import NamedTuple

from moorage.wire.changes import Change, changes_between, leaves
from moorage.wire.config import Config


class SettingChange(NamedTuple):
    setting: str
    before: object
    after: object

    def __str__(self) -> str:
        return str(Change(*self))


def settings_of(config: Config) -> dict[str, object]:
    """Defaults are included. Without `profiles` there is one, for every scheduler."""
    settings = {name: each for name, each in leaves("", config) if not name.startswith("fallback.")}
    settings["profiles"] = [each.scheduler_name for each in config.profiles]
    for each in config.profiles or [config.fallback]:
        settings.update(leaves(f"profiles.{each.scheduler_name}", each))
    return settings


def changed_settings(old: Config, new: Config) -> list[SettingChange]:
    return [SettingChange(*each) for each in changes_between(settings_of(old), settings_of(new))]

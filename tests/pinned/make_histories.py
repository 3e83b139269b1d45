"""Writes down what this release decides on seeded histories, for later releases to be held to.

    python -m tests.pinned.make_histories

Run it after raising RULES_VERSION. The file of a version that has been released never changes.
"""

import lzma
from pathlib import Path

import msgspec

from moorage.core.cycle import RULES_VERSION
from moorage.core.engine import Engine
from moorage.core.snapshot import capture
from tests.core.histories import THEMES, write_history
from tests.core.histories.players import play_round

HISTORIES = 8  # of each theme, and fewer of a large one


class PinnedLog(msgspec.Struct):
    """The cycles are as a log's rows hold them. The snapshot was taken between the two lists."""

    name: str
    earlier: list[msgspec.Raw]
    snapshot: list[msgspec.Raw]
    later: list[msgspec.Raw]


def path_of(rules_version):
    return Path(__file__).with_name(f"histories-rules-{rules_version}.jsonl.xz")


def log_of(theme, number):
    history, engine = write_history(THEMES[theme], f"pinned {number}"), Engine()
    # Every other history has a small cap on decisions, so that cycles are cut short.
    max_decisions = 3 if number % 2 else 1000

    def cycles_of(rounds):
        cycles = [cycle for round_ in rounds for cycle in play_round(engine, round_, max_decisions)]
        return [msgspec.Raw(msgspec.json.encode(cycle)) for cycle in cycles]

    half = len(history) // 2
    earlier = cycles_of(history[:half])
    snapshot = [msgspec.Raw(chunk) for chunk in capture(engine)]
    return PinnedLog(f"{theme} {number}", earlier, snapshot, cycles_of(history[half:]))


def main():
    logs = [
        log_of(name, number)
        for name, theme in THEMES.items()
        for number in range(HISTORIES if theme.nodes < 10 else 2)
    ]
    with lzma.open(path_of(RULES_VERSION), "xb") as file:
        file.write(msgspec.json.Encoder().encode_lines(logs))


if __name__ == "__main__":
    main()

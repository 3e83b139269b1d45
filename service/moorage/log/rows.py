"""The stored form of a cycle: zstd-compressed JSON under a CRC-32.

Format 2 has types of event that a reader of format 1 would pass over, and so come to a wrong state.
"""

import zlib
from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import datetime
from importlib.metadata import version
from operator import attrgetter
from typing import NamedTuple, TypeVar

import cramjam
import msgspec

from moorage.core.cycle import Cycle
from moorage.core.engine import Engine
from moorage.core.model.clock import microseconds, time_at
from moorage.core.model.stored_names import CYCLE_NAMES
from moorage.log.errors import DamagedLog, NewerLog
from moorage.wire.decisions import Decision

FORMAT = 2
RELEASE = version("moorage")
T = TypeVar("T")


class PartitionOffset(msgspec.Struct, frozen=True, array_like=True):
    """How far one partition was read, and its last record, by which to know the topic again."""

    next_offset: int
    last_offset: int = -1
    last_digest: int = 0


class Cursor(msgspec.Struct, frozen=True):
    """How far the events topic was read."""

    cluster: str
    partitions: dict[int, PartitionOffset]
    topic_id: str = ""  # empty if the brokers, or the release that wrote this, knew of none


class Produced(NamedTuple):
    """When a run of a cycle's events was produced, by Kafka's timestamps, to within a second."""

    step: int  # of the run's first event, from 1
    time_ms: int  # 0 for events that were read without delay


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a row's body holds."""

    cycle: Cycle
    cursor: Cursor | None = None
    produced: tuple[Produced, ...] = ()

    def produced_at(self, step: int) -> datetime | None:
        """None unless that event lay in Kafka for a while before it was read."""
        runs = bisect_right(self.produced, step, key=attrgetter("step"))
        time_ms = runs and self.produced[runs - 1].time_ms
        return time_at(1000 * time_ms) if time_ms else None


class _Decided(msgspec.Struct, rename=CYCLE_NAMES.__getitem__):
    decisions: list[Decision]


class _DecidedEntry(msgspec.Struct):
    cycle: _Decided


class Row(msgspec.Struct, frozen=True):
    """A row of `cycles`, less its pool. Cycles count from 1 without gaps."""

    cycle: int
    time_us: int
    position: int
    seq: int
    epoch: int
    format: int
    release: str
    checksum: int
    body: bytes

    @property
    def time(self) -> datetime:
        return time_at(self.time_us)

    def verify(self) -> None:
        # Every format keeps this checksum, so that damage is never taken for a newer release.
        if self.checksum != _checksum(self):
            raise DamagedLog(self.cycle, "does not match its checksum")

    def check_reached_by(self, engine: Engine) -> None:
        """The engine has just folded this row."""
        if (engine.position, engine.seq) != (self.position, self.seq):
            raise DamagedLog(self.cycle, "does not follow from the cycles before it")

    def decode(self) -> Entry:
        return self._read(_decode)

    def decisions(self) -> list[Decision]:
        """Quicker than `decode`, which also builds the events."""
        return self._read(_decode_decisions).cycle.decisions

    def may_have(self, any_of: Sequence[bytes], all_of: Sequence[bytes] = ()) -> bool:
        """Whether its JSON has one of those, or all of these. Decoding it would take far longer."""
        self.verify()
        if self.format > FORMAT:
            return True
        has = decompress(self.body).__contains__
        return any(map(has, any_of)) or (bool(all_of) and all(map(has, all_of)))

    def _read(self, decode: Callable[[bytes], T]) -> T:
        self.verify()
        try:
            if self.format <= FORMAT:
                return decode(decompress(self.body))
            detail = f"format {self.format}"
        except msgspec.ValidationError as error:
            detail = str(error)
        raise NewerLog(
            f"cycle {self.cycle} was written by Moorage {self.release}, and {RELEASE} cannot read "
            f"it ({detail}); run {self.release} or a newer release"
        )


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Entry).decode
_decode_decisions = msgspec.json.Decoder(_DecidedEntry).decode


def encode_row(entry: Entry, *, cycle: int, position: int, seq: int, epoch: int) -> Row:
    row = Row(
        cycle=cycle,
        time_us=microseconds(entry.cycle.time),
        position=position,
        seq=seq,
        epoch=epoch,
        format=FORMAT,
        release=RELEASE,
        checksum=0,
        body=compress(_encode(entry)),
    )
    return msgspec.structs.replace(row, checksum=_checksum(row))


def compress(data: bytes) -> bytes:
    return bytes(cramjam.zstd.compress(data, level=1))


def decompress(data: bytes) -> bytes:
    return bytes(cramjam.zstd.decompress(data))


def _checksum(row: Row) -> int:
    columns = (row.cycle, row.time_us, row.position, row.seq, row.epoch, row.format, row.release)
    return zlib.crc32(row.body, zlib.crc32(" ".join(map(str, columns)).encode()))

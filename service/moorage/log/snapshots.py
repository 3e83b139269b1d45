"""The stored form of a snapshot: the core's chunks, each compressed, under one CRC-32."""

import zlib
from collections.abc import Iterable, Iterator

import msgspec

from moorage.core.engine import Engine
from moorage.core.model.stored_names import HEADING_NAMES
from moorage.core.snapshot import capture, restore
from moorage.log.rows import compress, decompress
from moorage.wire.config import Config


class _Configured(msgspec.Struct, rename=HEADING_NAMES.__getitem__):
    config: Config


class Snapshot(msgspec.Struct, frozen=True):
    """The state after `cycle`. That cycle's row stays in the log for as long as this does."""

    cycle: int
    checksum: int
    body: bytes

    @classmethod
    def pack(cls, cycle: int, compressed_chunks: Iterable[bytes]) -> "Snapshot":
        body = msgspec.msgpack.encode(list(compressed_chunks))
        return cls(cycle, zlib.crc32(body), body)

    @classmethod
    def of(cls, cycle: int, engine: Engine) -> "Snapshot":
        return cls.pack(cycle, map(compress, capture(engine)))

    def chunks(self) -> Iterator[bytes]:
        if zlib.crc32(self.body) != self.checksum:
            raise ValueError("it does not match its checksum")
        return map(decompress, msgspec.msgpack.decode(self.body, type=list[bytes]))

    def restore(self) -> Engine:
        return restore(self.chunks())

    def config(self) -> Config:
        """Quicker than `restore`, since the first chunk has it."""
        return msgspec.json.decode(next(self.chunks()), type=_Configured).config

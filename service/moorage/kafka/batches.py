"""Bounding what a fetch expands to.

A broker limits a fetch by its compressed size, and a megabyte of zstd can hold gigabytes. aiokafka
expands whole batches with no limit, so they are measured here before it sees them.
"""

import mmap
import struct

import cramjam
from aiokafka import ConsumerRecord
from aiokafka.codec import snappy_decode
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

MAX_BATCH_BYTES = 64 * 2**20
FETCH_BYTES = 8 * 2**20  # the batch that passes this is the last one taken from a fetch

_PLACEHOLDER_HEADER = "moorage-unread-from"
# Of a batch's header: its first offset, the length of what follows, its format and its attributes.
_START = struct.Struct(">qi4xb4xh")
_BEFORE_LENGTH_ENDS, _HEADER_BYTES, _CODEC_MASK, _SNAPPY = 12, 61, 0b111, 2
_EXPAND_INTO = {
    1: cramjam.gzip.decompress_into,
    3: cramjam.lz4.decompress_into,
    4: cramjam.zstd.decompress_into,
}


def bounded(fetched: bytes, allowance: int) -> tuple[bytes, int]:
    """The batches that use up the allowance, and what is left of it. The rest is fetched again.

    A batch that is too large by itself becomes one empty record, which `unread_from` knows.
    """
    end = 0
    while allowance > 0 and end + _HEADER_BYTES <= len(fetched):
        start = end
        _, length, version, attributes = _START.unpack_from(fetched, start)
        end += _BEFORE_LENGTH_ENDS + length
        # A fetch may end in the middle of a batch. No broker has written version 1 since 2017.
        if not (codec := attributes & _CODEC_MASK) or end > len(fetched) or version < 2:
            allowance -= length
        elif size := _expanded_size(codec, fetched[start + _HEADER_BYTES : end]):
            allowance -= size
        else:
            return fetched[:start] + _placeholder(DefaultRecordBatch(fetched[start:end])), 0
    return fetched if allowance > 0 else fetched[:end], allowance


def unread_from(record: ConsumerRecord) -> int | None:
    """If the record stands for a batch that was too large, that batch's first offset."""
    if record.value is None and (first := dict(record.headers).get(_PLACEHOLDER_HEADER)):
        return int.from_bytes(first[:8])
    return None


def _expanded_size(codec: int, compressed: bytes) -> int | None:
    if codec == _SNAPPY:  # its format cannot expand more than 22 times
        return size if (size := len(snappy_decode(compressed))) <= MAX_BATCH_BYTES else None
    # Only the pages that are written to take up memory.
    with mmap.mmap(-1, MAX_BATCH_BYTES) as scratch:
        try:
            return int(_EXPAND_INTO[codec](compressed, scratch))
        except cramjam.DecompressionError:
            return None


def _placeholder(batch: DefaultRecordBatch) -> bytes:
    """It keeps the batch's producer, so it is skipped if the batch's transaction was aborted."""
    builder = DefaultRecordBatchBuilder(
        magic=2,
        compression_type=0,
        is_transactional=batch.is_transactional,
        producer_id=batch.producer_id,
        producer_epoch=batch.producer_epoch,
        base_sequence=batch.base_sequence,
        batch_size=1024,
    )
    builder.append(0, 0, None, None, [(_PLACEHOLDER_HEADER, batch.base_offset.to_bytes(8))])
    last_offset: int = batch.next_offset - 1
    return last_offset.to_bytes(8) + bytes(builder.build()[8:])

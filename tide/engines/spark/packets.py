"""How blocks cross between Python and the JVM: as packets of a few megabytes, written straight from their arrays.

PySpark's own serializer copies each array several times, and makes one record of a block, which must be below 2 GB.
"""

import io
import pickle
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.serializers import Serializer, read_int

PACKET = (4 << 20) - 1024  # with its headers, this just fills whole regions of the JVM's heap
_INLINE = 1 << 15  # a smaller buffer stays inside the pickle
_HEADER = struct.Struct(">qiiiiqq")  # a Stamp; the number of buffers; this one's number and size; the offset in it
_KEY = struct.Struct(">iq")


class Stamp(NamedTuple):
    """Packets that pass through an `exchange` arrive in any order. With 0 for it, they are in order."""

    exchange: int
    sender: int
    number: int


IN_ORDER = Stamp(0, 0, 0)


class Boundary:
    """The class itself stands, in a stream, between the blocks of one RDD and the next. Its packet has no buffers."""


class Packets(Serializer):
    """Writes and reads a stream of blocks."""

    def dump_stream(self, iterator: Iterable[Any], stream: Any) -> None:
        for block in iterator:
            _write(b"", IN_ORDER, block, stream)
            del block  # before the next is made

    def load_stream(self, stream: Any) -> Iterator[Any]:
        arriving: dict[Stamp, _Arrival] = {}
        while length := _next_length(stream):
            *fields, count, part, size, offset = _HEADER.unpack(stream.read(_HEADER.size))
            stamp = Stamp(*fields)
            if arriving and next(iter(arriving)).exchange != stamp.exchange:
                yield from _delivered(arriving)
            if not count:
                yield Boundary
                continue
            arriving.setdefault(stamp, _Arrival(count)).read(stream, part, size, offset, length - _HEADER.size)
            if stamp == IN_ORDER and arriving[stamp].whole:
                yield from _delivered(arriving)
        yield from _delivered(arriving)


class KeyedPackets(Serializer):
    """Writes `(key, stamp, block)` as the alternating keys and packets that the JVM's PairwiseRDD reads."""

    def dump_stream(self, iterator: Iterable[Any], stream: Any) -> None:
        for key, stamp, block in iterator:
            _write(_KEY.pack(8, key), stamp, block, stream)
            del block


class _Pickler(cloudpickle.CloudPickler):
    """Leaves behind the rest of a sliced Arrow array, and writes long runs of one time as their lengths."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype == np.int64 and value.ndim == 1 and _has_long_runs(value):
            starts = np.append(0, np.flatnonzero(value[1:] != value[:-1]) + 1)
            if len(starts) < len(value) / 4:
                return np.repeat, (value[starts], np.diff(starts, append=len(value)))
        if isinstance(value, pa.Array) and (size := value.get_total_buffer_size()) > _INLINE:
            with suppress(pa.ArrowException):  # not every type can be measured
                if size > 1.25 * value.nbytes:
                    return pa.concat_arrays([value]).__reduce__()
        return super().reducer_override(value)


def _has_long_runs(values: np.ndarray) -> bool:
    step = len(values) // 64 | 1
    return values.nbytes > _INLINE and (values[1::step] == values[:-1:step]).mean() > 0.9


def pickled(block: Any, inline: Callable[[pickle.PickleBuffer], bool] | None = None) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream, 5, inline).dump(block)
    return stream.getvalue()


class _Arrival:
    """The buffers of one block, of which the first is its pickle."""

    def __init__(self, count: int) -> None:
        self.count, self.missing = count, 0
        self.buffers: dict[int, np.ndarray] = {}

    @property
    def whole(self) -> bool:
        return len(self.buffers) == self.count and not self.missing

    def read(self, stream: Any, part: int, size: int, offset: int, length: int) -> None:
        if part not in self.buffers:
            raw = np.empty(size + 64, np.uint8)
            self.buffers[part] = raw[-raw.ctypes.data % 64 :][:size]  # rows of lanes start on a cache line
            self.missing += size
        self.missing -= stream.readinto(self.buffers[part][offset : offset + length].data)

    def block(self) -> Any:
        if not self.whole:
            raise EOFError("A block from Spark was cut short.")
        return pickle.loads(self.buffers[0].data, buffers=[self.buffers[part] for part in range(1, self.count)])


def _delivered(arriving: dict[Stamp, _Arrival]) -> Iterator[Any]:
    return (arriving.pop(stamp).block() for stamp in sorted(arriving))


def _next_length(stream: Any) -> int:
    """0 at the end: a worker's stream ends with a negative length, and the driver's just ends."""
    try:
        return max(0, read_int(stream))
    except EOFError:
        return 0


def _write(key: bytes, stamp: Stamp, block: Any, stream: Any) -> None:
    if block is Boundary:
        stream.write(key + struct.pack(">i", _HEADER.size) + _HEADER.pack(*IN_ORDER, 0, 0, 0, 0))
        return
    large: list[memoryview] = []

    def inline(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < _INLINE):
            large.append(buffer.raw())
        return small

    buffers = [memoryview(pickled(block, inline)), *large]
    for part, buffer in enumerate(buffers):
        for offset in range(0, len(buffer), PACKET):
            packet = buffer[offset : offset + PACKET]
            header = _HEADER.pack(*stamp, len(buffers), part, len(buffer), offset)
            stream.write(key + struct.pack(">i", len(header) + len(packet)) + header)
            stream.write(packet)

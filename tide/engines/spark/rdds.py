"""Collections on Spark. Python sees a block only where a function is applied to it: the JVM does all the moving."""

import pickle
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count as counting
from operator import itemgetter
from typing import Any, cast

from pyspark import RDD, cloudpickle

from tide.engines import threads
from tide.engines.base import Engine, Note, Parts
from tide.engines.spark.caching import cached, materialized
from tide.engines.spark.cleanup import Lease, shuffle_lease
from tide.engines.spark.internals import JavaObject, java_rdd, jvm, python_stage, scala_context, written_by
from tide.engines.spark.jobs import run_job
from tide.engines.spark.packets import IN_ORDER, Boundary, KeyedPackets, Packets, Stamp
from tide.engines.spark.workers import freeze_imports
from tide.errors import TideError

# Keys fall in slots. Slot 0 has the packets that are sent, each keyed by its target partition. Blocks of kind k that
# stay where they are have slot 2k + 1, and their notes the next. A slot is wide so that Py4J passes its ends as longs.
_SLOT = 1 << 40
_WHERE = "On an executor:\n"
_exchanges = counting(1)
Keyed = tuple[int, Stamp, Any]  # a block, as `KeyedPackets` writes it


@dataclass(frozen=True)
class _Failure:
    """An error of Tide's or of a user's function, passed on as a block so that Spark neither retries nor buries it."""

    error: Exception

    @classmethod
    def of(cls, error: Exception) -> _Failure:
        if isinstance(error, TideError) or getattr(error, "__notes__", [""])[-1].startswith(_WHERE):
            return cls(error)
        trace = _WHERE + "".join(traceback.format_exception(error))
        error.add_note(trace)
        try:
            return cls(pickle.loads(cloudpickle.dumps(error)))
        except Exception:  # not every exception can be pickled
            return cls(TideError(trace))


def checked(blocks: Iterable[Any]) -> Iterator[Any]:
    """The blocks, or the error that a task passed on in place of one."""

    def check(block: Any) -> Any:
        if isinstance(block, _Failure):
            raise block.error
        return block

    return map(check, blocks)


def _staying(block: Any, kind: Callable[[Any], int] | None = None) -> Keyed:
    number = kind(block) if kind and not isinstance(block, _Failure) else 0
    return (2 * number + 1) * _SLOT, IN_ORDER, block


def _with_notes(blocks: Iterable[Keyed], index: int, note: Note, kinds: int) -> Iterator[Keyed]:
    """A partition's blocks, and then for each kind a list of its notes, each with the place of its block.

    Notes are cached with the blocks that they describe. An accumulator would lose some: Spark drops the updates of a
    task that fails after its partition is cached, and the retry reads the cache without running Python (SPARK-41497).
    """
    notes: list[list[Any]] = [[] for _ in range(kinds)]
    places = ((index, number) for number in counting())
    for key, stamp, block in blocks:
        if isinstance(block, _Failure):
            for some in notes:
                some.append((next(places), block))
            continue
        if note and (found := note(block)) is not None:
            notes[key // (2 * _SLOT)].append((next(places), found))
        yield key, stamp, block
        del block
    yield from (((2 * kind + 2) * _SLOT, IN_ORDER, some) for kind, some in enumerate(notes))


class SparkParts[T](Parts[T]):
    """An RDD of blocks, and the leases of the caches and shuffles that it reads.

    Its functions run in one Python worker, on one stream from the JVM that has so many `boundaries`.
    """

    def __init__(
        self, engine: Engine, rdd: Any, count: int, leases: tuple[Lease, ...] = (), boundaries: int = 0
    ) -> None:
        self.engine, self.count, self._rdd, self._leases = engine, count, rdd, leases
        self._context, self._boundaries = rdd.context, boundaries

    @property
    def rdd(self) -> Any:
        """The RDD, which stays valid after this collection is dropped."""
        for lease in self._leases:
            lease.pin()
        return self._rdd

    def map_parts[U](self, function: Callable[[int, Iterator[T]], Iterable[U]]) -> Parts[U]:
        cores = self.engine.threads

        def task(index: int, blocks: Iterable[Any]) -> Iterator[Any]:
            freeze_imports()
            threads.allowed.set(cores)
            given = checked(blocks)
            try:
                yield from function(index, given)
                deque(given, 0)  # Spark discards a worker that leaves input unread, with its compiled kernels
            except Exception as error:
                if not (isinstance(error, TideError) or hasattr(error, "from_user_code")):
                    raise
                yield _Failure.of(error)

        mapped = self._rdd.mapPartitionsWithIndex(task, True)
        return SparkParts(self.engine, mapped, self.count, self._leases, self._boundaries)

    def exchange(self, count: int) -> Parts[Any]:
        return self._shuffled(self._pairs(written_by(self._addressed(count), KeyedPackets())), count, self._leases)

    def beside(self, *others: Any) -> Parts[Any]:
        if not others:
            return self
        sides = [side._aligned() for side in (self, *others)]
        inputs, _, functions = zip(*(python_stage(side._rdd) for side in sides), strict=True)
        steps = list(zip(functions, (side._boundaries for side in sides), strict=True))
        between = self._between(self.count)

        def each_side(index: int, blocks: Iterable[Any]) -> Iterator[Any]:
            stream = iter(blocks)
            for function, boundaries in steps:
                yield from _through(function, index, _one_side(stream, boundaries))

        # Spark joins RDDs that have one partitioner partition by partition.
        union = self._union([one for side in inputs for one in (between, side)][1:])
        joined = self._of(union, self.count, ())._rdd
        leases = tuple({lease: None for side in sides for lease in side._leases})
        boundaries = sum(1 + side._boundaries for side in sides) - 1
        return SparkParts(self.engine, joined.mapPartitionsWithIndex(each_side, True), self.count, leases, boundaries)

    def shared(self, count: int, *own: Any) -> Parts[Any]:
        """Each task reads the cached partitions where they are, which spares a shuffle of `count` copies."""
        cache = python_stage(self._rdd)
        if cache.function or cache.serializer != Packets():
            return super().shared(count, *own)
        # Spark runs a task near the first partition that it reads, so each begins with another.
        twice = self._sequence(2 * [self._partition(cache.source, index) for index in range(self.count)])
        firsts = (index % self.count for index in range(count))
        inputs = [[self._union(twice.slice(first, first + self.count))] for first in firsts]
        leases, function, boundaries = self._leases, None, 0
        if own:
            side, between = own[0].beside(*own[1:])._aligned(), self._between(count)
            packets, _, function = python_stage(side._rdd)
            boundaries, leases = side._boundaries, leases + side._leases
            fenced = self._union([between, packets, between])  # since `coalesce` may put it anywhere
            inputs = [[*some, self._partition(fenced, index)] for index, some in enumerate(inputs)]

        def task(index: int, blocks: Iterable[Any]) -> Iterator[Any]:
            stream = iter(blocks)
            yield from _one_side(stream, 0)
            yield from _through(function, index, _one_side(stream, boundaries))
            yield from stream

        joined = self._of(self._union([self._union(some).coalesce(1) for some in inputs]), count, ())._rdd
        return SparkParts(self.engine, joined.mapPartitionsWithIndex(task, True), count, leases)

    def keep(self, note: Note = None, description: str = "") -> Parts[T]:
        packets = _noted(self._rdd.map(_staying, True), note)
        lease, notes = self._stored(packets, self._pairs, 0, description)
        return self._kept(self._pairs(packets), 0, lease, notes)

    def split(self, kind: Callable[[T], int], count: int, note: Note = None, description: str = "") -> list[Parts[T]]:
        packets = _noted(self._rdd.map(partial(_staying, kind=kind), True), note, count)
        as_pairs = jvm().org.apache.spark.api.java.JavaPairRDD.fromJavaRDD
        whole, kinds, notes = cached(self._context, packets), [], []
        try:
            for number in range(count):
                # A filter refers to its parent even after a checkpoint, and a union does not.
                some = self._union([_slots(self._pairs(packets), 2 * number + 1, 2)])
                lease, more = self._stored(some, as_pairs, number, description)
                kinds.append((as_pairs(some), number, lease))
                notes += more
        finally:
            whole.end()
        return [self._kept(*stored, notes) for stored in kinds]

    def post(self, note: Note = None, description: str = "") -> tuple[Parts[Any], Parts[Any]]:
        packets = _noted(self._addressed(self.count), note)
        lease, notes = self._stored(packets, self._pairs, 0, description)
        pairs = self._pairs(packets)
        return self._kept(pairs, 0, lease, notes), self._shuffled(pairs, self.count, (lease,))

    def collect(self) -> list[T]:
        rdd = self._of(written_by(self._rdd, Packets()), self.count, ())._rdd
        return list(checked(run_job(self._context, "", rdd.collect)))

    def _of(self, packets: JavaObject, count: int, leases: tuple[Lease, ...]) -> SparkParts[Any]:
        return SparkParts(self.engine, RDD(packets, self._context, Packets()), count, leases)

    def _aligned(self) -> Any:
        """These blocks, from packets with the partitioner that `beside` needs. Whatever was exchanged has it."""
        stage = python_stage(self._rdd)
        if stage.serializer == Packets() and stage.source.rdd().partitioner().contains(self._partitioner(self.count)):
            return self
        return self.map_parts(lambda index, blocks: ((index, block) for block in blocks)).exchange(self.count)

    def _between(self, count: int) -> JavaObject:
        """The packets of one `Boundary` in each partition."""
        made = vars(self._context).setdefault("_tide_boundaries", {})
        if count not in made:
            source = SparkParts[Any](self.engine, self._context.parallelize(range(count), 1), 1)
            made[count] = java_rdd(cast(SparkParts, source.map(lambda index: (index, Boundary)).exchange(count)).rdd)
        return made[count]

    def _sequence(self, sides: list[Any]) -> JavaObject:
        return jvm().PythonUtils.toSeq([side.rdd() for side in sides])

    def _union(self, sides: JavaObject) -> JavaObject:
        """Of a list of the JVM's RDDs, or of their `_sequence`."""
        sides = self._sequence(sides) if isinstance(sides, list) else sides
        return scala_context(self._context).union(sides, sides.head().elementClassTag()).toJavaRDD()

    def _partition(self, packets: JavaObject, index: int) -> JavaObject:
        wanted = jvm().PythonUtils.toSeq([index]).toSet()  # a Scala set is the function that tests membership
        return jvm().org.apache.spark.rdd.PartitionPruningRDD.create(packets.rdd(), wanted).toJavaRDD()

    def _partitioner(self, count: int) -> JavaObject:
        return jvm().org.apache.spark.HashPartitioner(count)

    def _addressed(self, count: int) -> Any:
        exchange = next(_exchanges)

        def address(sender: int, pairs: Iterable[Any]) -> Iterator[Any]:
            for number, pair in enumerate(pairs):
                if isinstance(pair, _Failure):  # it reaches every receiver, before any block
                    yield from ((target, Stamp(exchange, -1 - sender, number), pair) for target in range(count))
                elif pair[0] is None:
                    yield _staying(pair[1])
                else:
                    yield pair[0], Stamp(exchange, sender, number), pair[1]

        return self._rdd.mapPartitionsWithIndex(address, True)

    def _pairs(self, keyed: JavaObject) -> JavaObject:
        """The JVM's RDD of (key, packet) pairs, from that of what `KeyedPackets` wrote."""
        return jvm().PairwiseRDD(keyed.rdd()).asJavaPairRDD()

    def _in_slot(self, pairs: JavaObject, slot: int, leases: tuple[Lease, ...] = ()) -> SparkParts[Any]:
        return self._of(jvm().PythonRDD.valueOfPair(_slots(pairs, slot)), self.count, leases)

    def _shuffled(self, pairs: JavaObject, count: int, leases: tuple[Lease, ...]) -> SparkParts[Any]:
        pairs = _slots(pairs, 0)
        tags = pairs.kClassTag(), pairs.vClassTag()
        # `partitionBy` would do nothing where the senders have the same partitioner.
        shuffled = jvm().org.apache.spark.rdd.ShuffledRDD(pairs.rdd(), self._partitioner(count), *tags, tags[1])
        packets = jvm().PythonRDD.valueOfPair(jvm().org.apache.spark.api.java.JavaPairRDD(shuffled, *tags))
        return self._of(packets, count, (*leases, shuffle_lease(self._context, shuffled)))

    def _stored(self, rdd: Any, as_pairs: Callable[[Any], Any], kind: int, description: str) -> tuple[Lease, list[Any]]:
        """Compute and hold an RDD of the JVM. Give its lease and the notes of one kind, or raise a task's error."""

        def read_notes() -> list[Any]:
            notes = [placed for some in self._in_slot(as_pairs(rdd), 2 * kind + 2)._rdd.collect() for placed in some]
            deque(checked(found for _, found in notes), 0)
            return notes

        return materialized(self._context, rdd, read_notes, description, self.count)

    def _kept(self, pairs: JavaObject, kind: int, lease: Lease, notes: list[Any]) -> SparkParts[Any]:
        """The stored blocks of one kind, with the notes in the order of their blocks."""
        kept = self._in_slot(pairs, 2 * kind + 1, (lease,))
        kept.notes = [found for _, found in sorted(notes, key=itemgetter(0))]
        return kept


def _noted(keyed: JavaObject, note: Note, kinds: int = 1) -> JavaObject:
    """The JVM's RDD of the keys and packets of some blocks and of their notes."""
    noted = keyed.mapPartitionsWithIndex(lambda index, blocks: _with_notes(blocks, index, note, kinds), True)
    return written_by(noted, KeyedPackets())


def _slots(pairs: JavaObject, first: int, count: int = 1) -> JavaObject:
    """The (key, packet) pairs in `count` slots."""
    low = first * _SLOT - _SLOT // 2
    return pairs.filterByRange(low, low + count * _SLOT)


def _one_side(stream: Iterator[Any], boundaries: int) -> Iterator[Any]:
    """The blocks up to the next boundary that is not one of this side's own."""
    for block in stream:
        if block is Boundary and (boundaries := boundaries - 1) < 0:
            return
        yield block
        del block


def _through(function: Any, index: int, blocks: Iterator[Any]) -> Iterator[Any]:
    """What a stage's function, if there is one, makes of the blocks. Any that it leaves are read too."""
    yield from function(index, blocks) if function else blocks
    deque(blocks, 0)

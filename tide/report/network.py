"""The part of a graph that a picture shows: its leaders, and those who interact with them most."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tide.report.records import Backing

TIES_A_VERTEX = 4  # a picture with more is a tangle


def main_leaders(leaders: Sequence[str], size: int) -> Sequence[str]:
    """Those whose backers are drawn too, in a picture of `size` vertices."""
    return leaders[: max(1, size // 3)]


def with_backers(leaders: Sequence[str], backings: Mapping[str, Backing], size: int) -> list[str]:
    """Up to `size` vertices. Leaders seldom interact with one another, so a third of the room is theirs, and their
    main backers come next, first those whom several share. Further leaders fill what is left."""
    first = main_leaders(leaders, size)
    shared: Counter[str] = Counter()
    for turn in range(max((len(backing.largest) for backing in backings.values()), default=0)):
        for leader in first:
            shared.update(list(backings[leader].largest)[turn : turn + 1] if leader in backings else ())
    return list(dict.fromkeys([*first, *(vertex for vertex, _ in shared.most_common()), *leaders]))[:size]

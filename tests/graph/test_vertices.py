import numpy as np
import pyarrow as pa
import pytest

from tide.graph.vertices import Vertices


@pytest.mark.parametrize("kind", [int, str])
def test_codes_and_orders_stay_right_as_the_dictionary_grows(kind):
    rng, vertices = np.random.default_rng(0), Vertices.empty()
    for size in (1, 5000, 3, 100, 0, 4000, 1):
        given = [kind(i) for i in rng.integers(-(10**4), 10**4, size)]
        vertices, (codes,) = vertices.extend([pa.array(given, pa.int64() if kind is int else pa.string())])
        ids = vertices.ids.to_pylist()
        assert [ids[code] for code in codes] == given
        assert [ids[code] for code in np.argsort(vertices.order)[1:]] == sorted(set(ids[1:]))
        assert [ids[code] for code in np.argsort(vertices.text_order)[1:]] == sorted(ids[1:], key=str)

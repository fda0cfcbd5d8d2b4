"""The loop of `scipy_loop` on SuiteSparse:GraphBLAS, through its C API. One sample has one core, as there."""

from collections.abc import Callable
from functools import partial

import numpy as np
from suitesparse_graphblas import ffi, initialize, is_initialized, lib

from benchmarks.scipy_loop import draw, scores_of

PLUS, PLUS_TIMES, NULL = lib.GrB_PLUS_FP32, lib.GrB_PLUS_TIMES_SEMIRING_FP32, ffi.NULL
indices, floats = partial(ffi.from_buffer, "GrB_Index[]"), partial(ffi.from_buffer, "float[]")


def one_sample(src: np.ndarray, dst: np.ndarray, chance: np.ndarray, size: int, alpha: float, seed: int) -> np.ndarray:
    if not is_initialized():
        initialize(memory_manager="numpy")
    _done(lib.GxB_Global_Option_set_INT32(lib.GxB_NTHREADS, 1))
    held, matrix = draw(chance, seed), ffi.gc(ffi.new("GrB_Matrix*"), lib.GrB_Matrix_free)
    ends, ones = [indices(end[held].astype(np.uint64)) for end in (dst, src)], np.ones(held.sum(), np.float32)
    _done(lib.GrB_Matrix_new(matrix, lib.GrB_FP32, size, size))
    _done(lib.GrB_Matrix_build_FP32(matrix[0], *ends, floats(ones), len(ones), PLUS))

    def times(values: np.ndarray) -> np.ndarray:
        vector, values = _vector(size), values.astype(np.float32, copy=False)
        data = ffi.new("void**", floats(values))
        _done(lib.GxB_Vector_load(vector[0], data, lib.GrB_FP32, size, values.nbytes, lib.GxB_IS_READONLY, NULL))
        return _dense(size, lambda out: lib.GrB_mxv(out, NULL, PLUS, PLUS_TIMES, matrix[0], vector[0], NULL))

    def sums(order: object) -> np.ndarray:
        monoid = lib.GrB_PLUS_MONOID_FP32
        return _dense(size, lambda out: lib.GrB_Matrix_reduce_Monoid(out, NULL, PLUS, monoid, matrix[0], order))

    return scores_of(times, sums(NULL), sums(lib.GrB_DESC_T0), alpha)


def _vector(size: int) -> ffi.CData:
    vector = ffi.gc(ffi.new("GrB_Vector*"), lib.GrB_Vector_free)
    _done(lib.GrB_Vector_new(vector, lib.GrB_FP32, size))
    return vector


def _dense(size: int, add_to: Callable[[object], int]) -> np.ndarray:
    """What an operation adds to a vector of zeros."""
    vector, values = _vector(size), np.empty(size, np.float32)
    _done(lib.GrB_Vector_assign_FP32(vector[0], NULL, NULL, 0, lib.GrB_ALL, size, NULL))
    _done(add_to(vector[0]))
    _done(lib.GrB_Vector_extractTuples_FP32(NULL, floats(values), ffi.new("GrB_Index*", size), vector[0]))
    return values


def _done(status: int) -> None:
    if status != lib.GrB_SUCCESS:
        raise RuntimeError(f"GraphBLAS failed with status {status}.")

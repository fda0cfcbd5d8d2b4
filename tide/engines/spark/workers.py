"""Keeping Spark's Python workers quick between tasks."""

import gc
import sys

_modules_when_frozen = 0


def freeze_imports() -> None:
    """Hide from the garbage collector what this worker has imported. Call it as a task starts, before it has data.

    PySpark collects garbage after every task, and searching the objects of Numba, pandas and SciPy takes far longer
    than a small task does. A frozen cycle is never freed, so this acts only when there are new modules.
    """
    global _modules_when_frozen
    if len(sys.modules) > _modules_when_frozen:
        _modules_when_frozen = len(sys.modules)
        gc.freeze()

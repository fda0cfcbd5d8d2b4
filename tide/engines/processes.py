"""Python code holds the GIL, so threads hand it to other processes once that is worth starting them."""

import io
import marshal
import pickle
import time
from collections.abc import Callable
from threading import Lock
from types import CodeType
from typing import Any

_PATIENCE = 0.3  # seconds of work in this process, which goes on while the others start
_IDLE = 10  # seconds after which a worker with nothing to do ends
_starting = Lock()


class Pool:
    """Up to `size` processes, for the calls of one function in one run."""

    def __init__(self, size: int) -> None:
        self.size, self.spent = size, 0.0
        self._executor: Any = None

    def __reduce__(self) -> tuple[type[Pool], tuple[int]]:
        return Pool, (self.size,)  # without its processes

    def call(self, work: Callable[[Any], Any], item: Any) -> Any:
        if self.spent > _PATIENCE and self._ready(work):
            return self._executor.submit(_unpack_and_call, self._parcel, item).result()
        began = time.thread_time()
        result = work(item)
        self.spent += time.thread_time() - began
        return result

    def _ready(self, work: Any) -> bool:
        with _starting:
            if self.size > 1 and self._executor is None:
                from loky import ProcessPoolExecutor

                try:
                    self._parcel = _packed(work)
                except TypeError, pickle.PicklingError:  # it holds a lock or a connection, and so must stay here
                    self.size = 1
                    return False
                self._executor = ProcessPoolExecutor(self.size, timeout=_IDLE)
                self._loading = [self._executor.submit(_load, self._parcel) for _ in range(self.size)]
        return self.size > 1 and (self.spent > 10 * _PATIENCE or any(load.done() for load in self._loading))


def _packed(work: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CodeType):  # cloudpickle would drop the name of the file, which a traceback needs
                return marshal.loads, (marshal.dumps(value),)
            return super().reducer_override(value)

    Pickler(parcel := io.BytesIO()).dump(work)
    return parcel.getvalue()


def _load(parcel: bytes) -> None:
    pickle.loads(parcel)  # for the imports that it brings


def _unpack_and_call(parcel: bytes, item: Any) -> Any:
    return pickle.loads(parcel)(item)

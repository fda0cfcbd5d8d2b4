"""Finding a user's own algorithm from `module:name`."""

import os
import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from tide.errors import InputError


def imported(reference: str) -> Any:
    """The object that `module:name` names, looked for first in the working directory.

    Modules from there are not left in `sys.modules`. That makes Spark ship their code to executors, which cannot
    import them, and not just their names.
    """
    module, _, name = reference.rpartition(":")
    module = module.removesuffix(".py").replace("/", ".").removeprefix("..")
    if not all(part.isidentifier() for part in (*module.split("."), *name.split("."))):
        raise InputError(f"{reference!r} is no module:name, such as mine:Reach for the class Reach in ./mine.py.")
    here, known = os.getcwd(), set(sys.modules)
    sys.path.insert(0, here)
    invalidate_caches()
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InputError(f"There is no module {module!r} in {here} or among the installed packages.") from None
    finally:
        sys.path.remove(here)
        if here not in sys.path:
            sys.path.append(here)  # for what the user's functions import when they are called
        for loaded in [new for new in sys.modules.keys() - known if _is_in(Path(here), new, known)]:
            del sys.modules[loaded]
    try:
        return reduce(getattr, name.split("."), found)
    except AttributeError:
        raise InputError(f"The module {module} has no {name!r}.") from None


def _is_in(folder: Path, module: str, known: set[str]) -> bool:
    """Whether a module belongs to a new file or package right in the folder, and so not to an environment below it."""
    top = module.partition(".")[0]
    package = sys.modules.get(top)
    homes = [Path(home) for home in (getattr(package, "__file__", None), *getattr(package, "__path__", ())) if home]
    return top not in known and any(home in (folder / f"{top}.py", folder / top) for home in homes)

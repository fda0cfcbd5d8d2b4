"""Lets commands share groups of options, and take any option from a config file."""

import inspect
import re
import tomllib
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from tide.errors import InputError, TideError
from tide.events.known_formats import FORMATS

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each dataclass parameter spread out into its fields, and with `--config`."""
    own: Any = inspect.signature(command).parameters
    kinds: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    groups = {name: inspect.signature(kind).parameters for name, kind in kinds.items()}

    @wraps(command)
    def call(config: Any = None, **given: Any) -> None:
        made = {name: kinds[name](**{f: given.pop(f) for f in fields}) for name, fields in groups.items()}
        try:
            command(**made, **given)
        except TideError as error:
            error.on_command_line = True
            raise

    flat = [p.replace(kind=_KEYWORD) for name in own for p in groups.get(name, {name: own[name]}).values()]
    flat.append(inspect.Parameter("config", _KEYWORD, default=None, annotation=_Config))
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {p.name: p.annotation for p in flat}
    return call


def _load(context: typer.Context, paths: list[Path] | None) -> None:
    """Make the files' values the defaults of the options, so that those on the command line win."""
    options = {
        spelling.lstrip("-").replace("_", "-").lower(): option
        for option in context.command.params
        for spelling in (*option.opts, *(["input"] if option.name == "inputs" else []))
    }
    defaults = {}
    for path in paths or []:
        for key, value in _read(path).items():
            option = options.get(key.replace("_", "-").lower())
            if option is not None:
                defaults[option.name] = _as_typed(value, option.multiple or option.nargs == -1)
            elif context.command.name == "run":  # other commands take what applies to them from a job's config
                name = re.sub(r"[^\w-].*", "...", key, flags=re.S)  # the rest may be a misplaced Kafka setting
                raise InputError(f"{path} sets {name!r}, which is no option. See `tide run --help`.")
    context.default_map = defaults


def _read(path: Path) -> dict[str, Any]:
    """A config file's values. It may hold secrets, so an error says where it is wrong, and quotes none of it."""
    if str(path) in FORMATS and not path.is_file():
        return {"format": str(path)}
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"Cannot read the config file {path}: it is not UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        place = str(error).rpartition("(at ")[2].removesuffix(")")
        raise InputError(f"Cannot read the config file {path}: it is not valid TOML at {place}.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config file {path}: {error}") from None


def _as_typed(value: Any, repeated: bool) -> Any:
    """A TOML value as it would be typed. A table is a list of `key=value`."""
    if isinstance(value, dict):
        value = [f"{key}={_as_typed(item, False)}" for key, item in _dotted(value).items()]
    values = value if isinstance(value, list) else [value]
    items = [str(item).lower() if isinstance(item, bool) else str(item) for item in values]
    return items if repeated else ",".join(items)


def _dotted(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


_Config = Annotated[
    list[Path] | None,
    typer.Option(
        is_eager=True, callback=_load, metavar="FILE", help="TOML with the names of the options, which override it."
    ),
]

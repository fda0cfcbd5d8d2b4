"""The templates. Everything that they print is escaped, so users' text stays text."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from tide.report import wording


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def source(name: str) -> Markup:
    """A file of the templates' folder as it is, such as the script."""
    return Markup(files("tide.report").joinpath("templates", name).read_text("utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tide.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=wording.number,
        margin=lambda figures: wording.margin(*figures),
        counts=wording.counts,
        ordinal=wording.ordinal,
        meaning=wording.meaning,
        shown=wording.shown,
        percent=lambda value: f"{value:.1f}%",
    )
    return environment

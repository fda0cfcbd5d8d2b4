"""The templates. Everything that they print is escaped, so users' text stays text."""

from functools import cache
from typing import Any

import jinja2

from tide.report import wording


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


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
        ordinal=wording.ordinal,
        heading=wording.title,
        measure_title=wording.measure_title,
        meaning=wording.meaning,
        shown=wording.shown,
        percent=lambda value: f"{value:.1f}%",
    )
    return environment

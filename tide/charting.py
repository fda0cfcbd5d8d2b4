"""What all the Altair charts share, and the plain curve that a decay draws of itself.

Altair's default is to have the browser fetch a drawing library. Tide's charts are drawn in Python instead, as SVG, so
that they need no network. Other charts, and a renderer that the user has chosen, are left alone.
"""

import math
from collections.abc import Sequence
from typing import Any

import altair as alt

Rows = list[dict[str, Any]]
WIDTH, BLUE = 560, "#1f63c6"
_MARK = "A chart made by Tide"  # as a chart's description, which stays with it when it is changed or combined
with alt.renderers.enable("default"):
    _default_renderer = alt.renderers.get()


def chart_of(rows: Rows) -> Any:
    """Plain values, which have no limit on their rows. JSON has no NaN."""
    if alt.renderers.active == "default":
        alt.renderers.register("tide", _render)
        alt.renderers.enable("tide", **alt.renderers.options)
    known = [{key: value for key, value in row.items() if not _undefined(value)} for row in rows]
    return alt.Chart({"values": known}, width=WIDTH, description=_MARK)


def _render(specification: dict[str, Any], **options: Any) -> Any:
    """A chart that the user has made interactive needs the browser's library."""
    if "params" in specification or not _is_ours(specification):
        return _default_renderer(specification, **options)
    from vl_convert import vegalite_to_svg

    return {"image/svg+xml": vegalite_to_svg(specification)}


def _is_ours(specification: dict[str, Any]) -> bool:
    parts = [part for key in ("layer", "vconcat", "hconcat", "concat") for part in specification.get(key, ())]
    parts += [specification["spec"]] if "spec" in specification else []
    return specification.get("description") == _MARK or any(map(_is_ours, parts))


def _undefined(value: Any) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def script_safe(text: str) -> str:
    """Altair puts its data in a script element unescaped, so an invisible joiner keeps `</script>` from ending that."""
    return text.replace("<", "<\N{WORD JOINER}")


def chance_curve(ages: Sequence[float], chances: Sequence[float], unit: str, title: str) -> alt.Chart:
    """A line of an event's chance of being in a sample, by its age."""
    chart = chart_of([{"age": age, "chance": chance} for age, chance in zip(ages, chances, strict=True)])
    return (
        chart.mark_line(color=BLUE, point=alt.OverlayMarkDef(color=BLUE) if len(ages) < 40 else False)
        .encode(
            alt.X("age:Q", title=f"age ({unit})"),
            alt.Y("chance:Q", title="chance of being in a sample", scale=alt.Scale(domain=[0, 1])),
            tooltip=["age:Q", alt.Tooltip("chance:Q", format=".3~g")],
        )
        .properties(height=200, title=alt.Title(script_safe(title), anchor="start"))
    )

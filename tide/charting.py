"""What all the Altair charts share, and the plain curve that a decay draws of itself."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import altair as alt

Rows = list[dict[str, Any]]
WIDTH, BLUE = 560, "#1f63c6"


def chart_of(rows: Rows) -> Any:
    """Plain values, which have no limit on their rows. JSON has no NaN."""
    known = [{key: value for key, value in row.items() if not _undefined(value)} for row in rows]
    return alt.Chart({"values": known}, width=WIDTH)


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

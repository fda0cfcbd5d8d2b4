"""`tide demo`."""

from typing import Annotated

from typer import Option

from tide.cli.run import show
from tide.notices import inform


def demo(
    out: Annotated[str | None, Option(metavar="DIR", help="Write the tables of every batch, and report.html.")] = None,
) -> None:
    """Run the main job on a built-in simulated stream."""
    from tide.api.events import read
    from tide.events.simulation import simulate
    from tide.job.job import Job
    from tide.models import Decay, Snapshot, Window

    simulation = simulate()
    print(f"Simulated data: {simulation.events.num_rows:,} mentions among {simulation.vertices:,} made-up accounts.")
    print("The snapshot clings to dormant accounts, the window sees only the last hour, and decay weighs all by age.\n")
    events = read(simulation.events, attributes=simulation.truth.select(["vertex", "role"]))
    analyze = "degree,katz,components" if out else "degree,katz"
    job = Job("1h", [Decay(0.8), Window("1h"), Snapshot()], analyze, out=out, simulated=True)
    show(job.run(events), top=5)
    inform(f"Open {out}/report.html." if out else "For the tables and the report, try: tide demo --out demo")

"""One run of a job: read, advance, analyse and stage, commit, publish."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from tide.events.table import Traits
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.job.options import JobOptions
from tide.job.publishing.reporting import Report
from tide.job.result import Result
from tide.job.sources.intake import Intake
from tide.job.sources.source import Source
from tide.state.records import Record


def run_flow(state: RunState) -> Result:
    """Carry a state forward by what is new in its source. Nothing that readers see changes before the commit."""
    report = state.start_report()
    with report.staging(), state.attempt():
        intake = state.read()
        if idle := state.idle_result(intake, report):
            return idle
        report.prepare(state.traits(intake), state.source.attributes())
        advanced = state.advance(intake, report)
        result = report.stage(advanced.views, advanced.health, advanced.measures)
        result = state.stage(intake, advanced.views, report, result)
    state.commit(report)
    state.publish(report)
    report.write_csv(result)
    return result


class Advanced(NamedTuple):
    """The views to analyse, the facts of the run for `run.json`, and further measures for the summary."""

    views: list[View]
    health: Record
    measures: dict[str, float]


class RunState(ABC):
    """What a run starts from and what it leaves behind. By default it leaves nothing."""

    def __init__(self, job: JobOptions, samplings: list[Sampling], source: Source) -> None:
        self.job, self.samplings, self.source = job, samplings, source

    @abstractmethod
    def start_report(self) -> Report:
        """The run's report, which has written nothing yet."""

    def attempt(self) -> AbstractContextManager[None]:
        """Undoes what the run wrote to the state, if the work inside fails."""
        return nullcontext()

    @abstractmethod
    def read(self) -> Intake:
        """What the source has that the state has not."""

    def idle_result(self, intake: Intake, report: Report) -> Result | None:
        """The result of a run that has nothing to do, not even a record to leave."""
        return None

    @abstractmethod
    def traits(self, intake: Intake) -> Traits:
        """Those of the old events and the new ones together."""

    @abstractmethod
    def advance(self, intake: Intake, report: Report) -> Advanced:
        """Add the new events to the log, and choose the times to report."""

    def stage(self, intake: Intake, views: list[View], report: Report, result: Result) -> Result:
        """Write the next state beside the present one."""
        return result

    def commit(self, report: Report) -> None:  # noqa: B027
        """Make the staged state the present one, in one step."""

    def publish(self, report: Report) -> None:
        """Move the staged report into place."""
        report.publish()

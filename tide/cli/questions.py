"""The options that the questions about a vertex share."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tide.cli.modelling import At, Master, Modelling, spark_session, split
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.notices import inform, notice

if TYPE_CHECKING:
    from tide.api.graphs import Graph

Kinds = Annotated[list[str] | None, Option(metavar="KIND,...", help="Only events of these kinds.")]


@dataclass(frozen=True)
class Questioning:
    inputs: Inputs = None
    state: Annotated[str | None, Option(metavar="DIR", help="Take the graph in this state, at its own time.")] = None
    at: At = None
    master: Master = None

    def graph(self, reading: Reading, modelling: Modelling, *, fade: bool = True) -> Graph:
        """The graph of the state or the input. If no model is named, events `fade` or else last for ever."""
        graph = self.whole_graph(reading, modelling, fade=fade)
        # Ids are text, as in all that the commands write: a JSON reader may round a long integer.
        return replace(graph, traits=replace(graph.traits, integer_ids=False), asked_once=True)

    def whole_graph(self, reading: Reading, modelling: Modelling, *, fade: bool = True) -> Graph:
        """Like `graph`, with ids of the type that they were read as."""
        named = bool(modelling.decay or modelling.half_life or modelling.window or modelling.snapshot)
        if self.state is not None:
            return self._stored(reading, modelling if named else None)
        if not (named or fade):
            modelling = replace(modelling, snapshot=True)
        if not self.inputs:
            raise InputError("Give the input files, or --state DIR.")
        return modelling.graph(reading.read(self.inputs, spark_session(self.master)), self.at)

    def _stored(self, reading: Reading, modelling: Modelling | None) -> Graph:
        from tide.events.attributes import read_attributes
        from tide.graph.attributes import Attributes
        from tide.state.opening import open_graph

        if self.at is not None:
            raise InputError("A state holds the graph at its own time: for --at, give the input files in its place.")
        if self.inputs:  # as a job's config file has both
            notice("The answer comes from --state, so the input is not read.")
        graph = open_graph(self.state, modelling.model() if modelling else None, spark_session(self.master))
        inform(graph.sampling.description)
        if reading.attributes is None:
            return graph
        return replace(graph, attributes=Attributes.of(read_attributes(reading.attributes)))


def kinds_of(option: list[str] | None) -> list[str] | None:
    return split(option) or None


def when(graph: Graph) -> str:
    return f"at {graph.clock.show(graph.moments[0])}, {graph.model.label}"

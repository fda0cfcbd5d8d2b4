"""Progress and interrupts, in a real Jupyter kernel."""

import pytest

pytestmark = pytest.mark.services

# `endless` runs for many minutes, and ends only with an error.
SETUP = """
import sys, threading
sys.modules["ipywidgets"] = None  # Tide does not depend on it
import tide
from tests.streams import random_events

class Restless(tide.VertexProgram):
    def update(self, state, total, vertex):
        return 1 - state

endless = Restless(max_steps=10**9)
frame = random_events(events=30_000, vertices=3000, batches=15_000)

def answer(graph):
    return tide.degree(graph).top(3).values.tolist()

def workers():
    return [thread.name for thread in threading.enumerate() if thread.name.startswith(("tide_", "tide-"))]
"""
COMPILE = "try: Restless(max_steps=2)(graph)\nexcept tide.ConvergenceError: pass"
SPARK = """
from benchmarks.harness import local_spark
spark = local_spark(**{"spark.local.dir": scratch, "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"})
graph = tide.read(frame, spark=spark).graph(every=1000)
before = answer(graph)
"""


class Notebook:
    def __init__(self, manager, client):
        self.manager, self.client = manager, client

    def run(self, code, interrupt_at=None):
        """The cell's printed text, its displays and its error. It is interrupted at a message that has some text."""
        printed, displays = [], []

        def heard(message):
            nonlocal interrupt_at
            content = message["content"]
            printed.append(content.get("text", "") if content.get("name") == "stdout" else "")
            if "display_data" in message["msg_type"]:
                displays.append(content["data"].get("text/html"))
            if interrupt_at and message["msg_type"] != "execute_input" and interrupt_at in str(content):
                interrupt_at = None
                self.manager.interrupt_kernel()

        reply = self.client.execute_interactive(code, output_hook=heard, timeout=120, stop_on_error=False)["content"]
        assert reply.get("ename") in (None, "KeyboardInterrupt"), "\n".join(reply["traceback"])
        return "".join(printed).strip(), displays, reply.get("ename")

    def value(self, expression):
        return self.run(f"print({expression})")[0]


@pytest.fixture(scope="module")
def notebook(request):
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(cwd=request.config.rootpath)
    try:
        notebook = Notebook(manager, client)
        notebook.run(SETUP)
        yield notebook
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


def test_a_history_shows_progress_and_can_be_interrupted(notebook):
    notebook.run("history = tide.read(frame).history(tide.Decay(0.999), every=1); before = answer(history[-1])")
    _, displays, error = notebook.run("tide.pagerank(history)", interrupt_at="<progress")
    assert error == "KeyboardInterrupt"
    assert "pagerank under decay 0.999" in displays[0]
    assert displays[-1] == ""
    assert notebook.value("workers(), answer(history[-1]) == before") == "[] True"


def test_an_interrupt_stops_an_iteration(notebook):
    notebook.run("graph = tide.read(frame).graph(every=1000); before = answer(graph)")
    notebook.run(COMPILE)
    code = "threading.Timer(0.5, print, ['running'], {'flush': True}).start(); endless(graph)"
    assert notebook.run(code, interrupt_at="running")[2] == "KeyboardInterrupt"
    assert notebook.value("workers(), answer(graph) == before") == "[] True"


def test_an_interrupt_cancels_spark_jobs(notebook, tmp_path):
    notebook.run(f"scratch = {str(tmp_path)!r}{SPARK}")
    try:
        notebook.run(COMPILE)
        _, displays, error = notebook.run("endless(graph)", interrupt_at="<progress")
        assert error == "KeyboardInterrupt"
        assert displays[-1] == ""
        # Both cores were taken, so this can only answer if the endless tasks have really ended.
        assert notebook.value("answer(graph) == before") == "True"
        assert notebook.value("workers(), spark.sparkContext.statusTracker().getActiveJobsIds()") == "[] []"
    finally:
        notebook.run("spark.stop()")

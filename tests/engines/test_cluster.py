import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.services
ROOT = Path(__file__).parents[2]


def scenario(name, folder, module="scenarios", **environment):
    """What it printed. The driver finds Tide by itself, and the executors by PYTHONPATH."""
    code = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.engines import {module}; {module}.{name}()"
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    print(done.stdout)
    return done.stdout if done.returncode == 0 else done.stdout + done.stderr[-6000:]


@pytest.fixture(scope="module")
def on_two_executors(tmp_path_factory):
    return scenario("two_executors", tmp_path_factory.mktemp("cluster"))


def test_masks_and_scores_agree_in_process_by_set_and_by_block(on_two_executors):
    assert on_two_executors.startswith("agreed\n")


def test_partitions_are_even_in_spite_of_a_celebrity(on_two_executors):
    assert "\nbalanced: " in on_two_executors


def test_killing_an_executor_in_mid_iteration_changes_nothing(on_two_executors):
    assert "\nsurvived\n" in on_two_executors


@pytest.fixture(scope="module")
def with_faults(tmp_path_factory):
    if "TIDE_HDFS_JARS" not in os.environ:
        pytest.skip("TIDE_HDFS_JARS names no folder with the jars of HDFS's servers")
    return scenario("every_fault", tmp_path_factory.mktemp("faults"), "faults")


@pytest.mark.parametrize("fault", ["failed tasks", "dead executors", "speculation"])
def test_faults_change_nothing_in_any_kind_of_job(with_faults, fault):
    assert f"survived {fault}\n" in with_faults, with_faults


def test_200_advances_leave_caches_lineage_and_files_flat(tmp_path):
    assert scenario("many_advances", tmp_path).startswith("flat")


def test_tasks_may_share_a_core(tmp_path):
    pytest.importorskip("pyspark", "4.3")
    printed = scenario("fractional_cpus", tmp_path)
    assert printed == "shared\n", printed


def test_executors_with_no_tide_and_no_home_get_a_zip_and_compile_from_it(tmp_path):
    hide = "import os, sys\nsys.path[:] = [p for p in sys.path if not os.path.exists(p + '/pyproject.toml')]"
    (tmp_path / "sitecustomize.py").write_text(hide)
    printed = scenario("bare_executors", tmp_path, PYTHONPATH=str(tmp_path), XDG_CACHE_HOME="/dev/null/cache")
    assert printed == "shipped\n", printed


def test_executors_that_lack_a_library_are_told_of(tmp_path):
    python = tmp_path / "python"
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['numba'] = None")
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}:$PYTHONPATH" exec "{sys.executable}" "$@"')
    python.chmod(0o755)
    assert "lacks numba. Install" in scenario("bare_executors", tmp_path, PYSPARK_PYTHON=str(python))

"""The main job on Spark: `spark-submit jobs/report.py`, with the arguments of `tide run`."""

import sys

from tide.cli import main
from tide.cli.run import always_on_spark
from tide.engines.spark.submitted import part_stderr_from_stdout

if __name__ == "__main__":
    part_stderr_from_stdout()
    always_on_spark.set(True)
    main(["run", *sys.argv[1:]])

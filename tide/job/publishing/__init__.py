"""The folder under `--out`: staging a run's tables and report, and moving them into place."""

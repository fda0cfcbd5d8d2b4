"""Sharing an analysis among tasks, by set or by block. `running.py` is the way in."""

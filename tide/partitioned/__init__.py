"""The by-block plan, for graphs that are too large for one task. `plan.py` is the way in."""

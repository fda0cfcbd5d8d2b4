"""The main job: read, advance, analyse, stage, commit, publish."""

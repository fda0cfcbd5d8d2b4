"""A read-only HTTP API over a state and its output. It needs the extra `tide-graph[serve]`."""

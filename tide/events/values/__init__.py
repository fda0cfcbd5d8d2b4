"""Arrow columns of cells, parsed as ids, times and numbers."""

"""Point-in-time features: for each labelled row, what the graph looked like just before it."""

"""The range of weights. Within it, a float64 holds the square of any sum of weights, and the ratio of any two."""

SMALLEST_WEIGHT, LARGEST_WEIGHT = 1e-100, 1e100
WEIGHT_RULE = f"a weight must be 0, or from {SMALLEST_WEIGHT:g} to {LARGEST_WEIGHT:g} in absolute value"

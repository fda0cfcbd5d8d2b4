"""Algorithms by name, with their options, and the functions that take them in that form."""

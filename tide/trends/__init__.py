"""Comparing ranked tables: between two times, and between two models."""

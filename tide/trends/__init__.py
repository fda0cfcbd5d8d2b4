"""What has changed: surges and lulls, and ranked tables compared between two times or two models."""

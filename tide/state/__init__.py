"""What a scheduled job keeps between runs: the stored format, and the commit."""

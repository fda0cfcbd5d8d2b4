"""From the bytes of a file to Arrow tables."""

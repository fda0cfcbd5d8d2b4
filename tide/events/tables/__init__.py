"""Tables that are read through a library of their own, which is asked for just the wanted columns and rows."""

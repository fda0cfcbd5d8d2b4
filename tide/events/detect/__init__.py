"""Finding which columns hold the ends and the time of an event, and how they are written."""

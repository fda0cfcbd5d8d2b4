"""The objects that users hold. Their methods are shorthands for the packages below."""

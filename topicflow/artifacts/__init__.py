"""The immutable values that stages exchange."""

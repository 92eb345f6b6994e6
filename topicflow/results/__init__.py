"""A finished run: querying, saving, loading and updating it."""

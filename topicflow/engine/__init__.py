"""Planning a workflow, and executing its steps through the cache."""

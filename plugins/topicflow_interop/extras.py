"""Import of optional dependencies."""

from importlib import import_module
from typing import Any

import topicflow as tf


def import_extra(module_name: str, extra: str) -> Any:
    """Return the module, or raise a UserError that names the `extra` that installs it."""
    try:
        return import_module(module_name)
    except ImportError:
        raise tf.UserError(tf.format_missing_extra(f"using {module_name}", extra)) from None

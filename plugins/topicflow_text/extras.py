"""Import optional dependencies."""

import importlib
from types import ModuleType

import topicflow as tf


def import_extra(module_name: str, extra: str, feature: str) -> ModuleType:
    """Import `module_name`, or raise a `UserError` that says to install `extra` in order to use `feature`."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise tf.UserError(tf.format_missing_extra(feature, extra)) from error

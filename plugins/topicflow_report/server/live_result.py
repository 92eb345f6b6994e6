"""The served result, which follows its directory and saves edits there."""

import logging
from threading import RLock
from typing import Any

from fastapi import HTTPException

import topicflow as tf
from topicflow_report.server.service import ResultService

logger = logging.getLogger("topicflow")


class LiveResult:
    """Reloads a saved result whenever its digest changes.

    Attributes:
        service: The service of the version that was last loaded.
    """

    def __init__(self, result: tf.Result) -> None:
        self._directory, self._lock = result.directory, RLock()
        registry = result.workflow.runner.registry
        local_names = [plugin.name for plugin in registry.plugins if plugin.package == "local"]
        self._plugins = [registry.manager.get_plugin(name) or registry.stages[name] for name in local_names]
        self.service = ResultService(result, "") if self._directory is None else self._load_service()

    def get_service(self) -> ResultService:
        """Return the service of the current version.

        Raises:
            HTTPException: The directory no longer holds a readable result.
        """
        try:
            if self._directory is not None and tf.hash_result(self._directory) != self.service.version:
                with self._lock:
                    if tf.hash_result(self._directory) != self.service.version:
                        self.service = self._load_service()
        except (tf.UserError, OSError) as error:
            logger.error(error)  # the message contains a file path, which clients must not see
            raise HTTPException(503, "the saved result cannot be read; see the server's log") from None
        return self.service

    def save_edit(self, version: str, **changes: Any) -> ResultService:
        """Save `edit_topics(**changes)` into the directory, and return the service of the new version.

        Raises:
            HTTPException: The result is no longer at `version`, or cannot be written.
            UserError: The edit is invalid, or the result was never saved.
        """
        if self._directory is None:
            raise tf.UserError("this result has no directory to save edits in; save it before serving it")
        with self._lock:
            if (service := self.get_service()).version != version:
                raise HTTPException(409, "the result has changed since this page was loaded; reload it")
            edited = service.result.edit_topics(**changes)
            try:
                edited.save(self._directory)
            except (tf.UserError, OSError) as error:
                logger.error(error)
                raise HTTPException(409, "the edit could not be saved; see the server's log") from None
            return self.get_service()

    def _load_service(self) -> ResultService:
        assert self._directory is not None
        version = tf.hash_result(self._directory)  # first, so that a save during the load causes another load
        return ResultService(tf.load(self._directory, plugins=self._plugins), version)

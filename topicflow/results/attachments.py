"""Copies of the files that a stage reads again for new text, which make a saved result relocatable."""

import tempfile
from collections.abc import Mapping
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from topicflow.artifacts.arrays import Array
from topicflow.artifacts.base import Artifact
from topicflow.engine.options import FileOption, list_files, map_files
from topicflow.engine.sources import MANIFEST_FILE, Source
from topicflow.results.manifest import resolve_within


class Attachments(Artifact, stored_name="topicflow.Attachments"):
    """The bytes of each file that a step's options name, by `OPTION/INDEX/NAME`."""

    contents: dict[str, Array]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Attachments:
        """Read the files that `options` name."""
        contents = {}
        for option, value in options.items():
            for index, path in enumerate(list_files(value)):
                if Path(str(path), MANIFEST_FILE).is_file():
                    continue  # a stage that reads a saved result keeps what it needs of it
                for file in Source(str(path)).list_files():
                    with file.open() as stream:
                        contents[f"{option}/{index}/{file.name}"] = np.frombuffer(stream.read(), np.uint8)
        return cls(contents=contents)

    def relocate_option(self, option: str, value: Any) -> Any:
        """Return the `value` of `option` with its paths pointing at the copies."""
        indices = count()

        def locate_copy(path: FileOption) -> FileOption:
            directory = resolve_within(Path(self._extracted.name), f"{option}/{next(indices)}")
            return type(path)(str(file if (file := directory / Path(str(path)).name).is_file() else directory))

        return map_files(value, locate_copy)

    @cached_property
    def _extracted(self) -> tempfile.TemporaryDirectory[str]:
        return extract_files(self.contents)


def extract_files(contents: Mapping[str, Array]) -> tempfile.TemporaryDirectory[str]:
    """Return a temporary directory with a file for each relative path and bytes of `contents`."""
    directory = tempfile.TemporaryDirectory(prefix="topicflow-", ignore_cleanup_errors=True)
    for name, content in contents.items():
        (path := resolve_within(Path(directory.name), name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.data)
    return directory

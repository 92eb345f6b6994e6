"""The manifest, which lists the content of a saved result. Replacing it commits a save."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from filelock import FileLock

from topicflow.engine.sources import MANIFEST_FILE
from topicflow.errors import CorruptDataError, UserError
from topicflow.storage.atomic import atomic_write, sync_directory
from topicflow.storage.segment import FORMAT, SUFFIX, check_format, hash_json

SEGMENTS_DIRECTORY = "segments"
DIGEST_PATTERN = re.compile("[0-9a-f]{32}")

type Manifest = dict[str, Any]


def _migrate_format_1(manifest: Manifest) -> Manifest:
    """Format 2 adds topic edits and the history, and renames `names`."""
    added = {"edits": [], "history": list(map(hash_json, manifest.get("updates", [])))}
    return {("automatic_names" if key == "names" else key): value for key, value in manifest.items()} | added


MIGRATIONS: dict[int, Callable[[Manifest], Manifest]] = {1: _migrate_format_1}
"""For each earlier format, the function that converts its manifest to the next format."""


def resolve_within(directory: Path, name: str) -> Path:
    """Return `directory / name`, or raise UserError if the name or a link leads outside `directory`."""
    if not (directory / name).resolve().is_relative_to(directory.resolve()):
        raise UserError(f"{directory / name} leads outside the result, so it is not used")
    return directory / name


def get_segment_path(directory: Path, digest: str) -> Path:
    """Return the path of the segment `digest` in the result `directory`."""
    if not DIGEST_PATTERN.fullmatch(digest):
        raise CorruptDataError(f"{directory / MANIFEST_FILE} is corrupt: {digest!r} is not the name of a segment")
    return resolve_within(directory, f"{SEGMENTS_DIRECTORY}/{digest}{SUFFIX}")


def read_manifest(directory: Path) -> Manifest:
    """Return the verified manifest of the result `directory`, migrated to the current format.

    Raises:
        UserError: There is no manifest, or it is corrupt or of a later format.
    """
    path = resolve_within(directory, MANIFEST_FILE)
    if not path.is_file():
        raise UserError(f"{directory} is not a saved result: it has no {MANIFEST_FILE}. `topicflow fit` makes one")
    try:
        manifest = dict(json.loads(path.read_bytes()))
        version = manifest["format"]
    except ValueError, TypeError, KeyError, RecursionError:
        raise CorruptDataError(
            f"{path} is corrupt or is not topicflow's; restore it, or use another directory"
        ) from None
    check_format(version, path)
    if manifest.pop("checksum", None) != hash_json(manifest):
        raise CorruptDataError(f"{path} is corrupt: its content has changed. Restore it, or use another directory")
    for earlier_version in range(int(manifest.pop("format")), FORMAT):
        manifest = MIGRATIONS[earlier_version](manifest)
    return manifest


def write_manifest(directory: Path, content: Manifest) -> None:
    """Replace the manifest of the result `directory` atomically."""
    manifest = {"format": FORMAT, **content}
    with atomic_write(directory / MANIFEST_FILE) as temporary_path:
        temporary_path.write_text(json.dumps({**manifest, "checksum": hash_json(manifest)}, indent=1), "utf-8")
    sync_directory(directory)


@contextmanager
def lock_result(directory: Path) -> Iterator[None]:
    """Hold the reentrant write lock of the result `directory`."""
    (segments := resolve_within(directory, SEGMENTS_DIRECTORY)).mkdir(parents=True, exist_ok=True)
    with FileLock(segments.resolve() / ".lock", is_singleton=True):
        yield

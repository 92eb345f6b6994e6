"""Loading artifacts from their stored fields, whichever version stored them."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from topicflow.artifacts.base import ARTIFACT_TYPES, Artifact
from topicflow.errors import UserError
from topicflow.formatting import format_list

type Loaders = Mapping[str, Callable[[], Any]]


def load_artifact(stored_name: str, version: int, loaders: Loaders) -> Artifact:
    """Return the artifact whose stored fields `loaders` decode, migrating it if `version` is an earlier one.

    Only artifact classes that are already loaded are instantiated, so a stored name never runs code.

    Raises:
        UserError: The type is not loaded, `version` is a later one, or the fields are not those of the class.
    """
    if stored_name not in ARTIFACT_TYPES:
        raise UserError(f"cannot load an artifact of type {stored_name!r}: the plugin that defines it is not loaded")
    artifact_type = ARTIFACT_TYPES[stored_name]
    if version > artifact_type.stored_version:
        raise UserError(
            f"{stored_name!r} is stored in version {version}, but the installed plugin reads up to version "
            f"{artifact_type.stored_version}; upgrade it"
        )
    if version == artifact_type.stored_version:
        return artifact_type.from_loaders(_match_fields(artifact_type, loaders))
    migrate = cache(partial(artifact_type.migrate, _StoredFields(loaders), version))

    def load_field(name: str) -> Any:
        return getattr(migrate(), name)

    return artifact_type.from_loaders(
        {field.name: partial(load_field, field.name) for field in artifact_type.get_fields()}
    )


def _match_fields(artifact_type: type[Artifact], loaders: Loaders) -> Loaders:
    """Return a loader for each Python field name. A field that was added with a default loads that default."""
    stored_names = artifact_type.get_stored_field_names()
    remedy = "declare a renamed field with tf.stored_field, or raise the class's version and implement migrate"
    if unknown := sorted(loaders.keys() - stored_names.values()):
        raise UserError(f"{artifact_type.stored_name!r} has no field for the stored {format_list(unknown)}; {remedy}")
    matched = {}
    for field in artifact_type.get_fields():
        if (loader := loaders.get(stored_names[field.name]) or _get_default_loader(field)) is None:
            raise UserError(f"the stored {artifact_type.stored_name!r} lacks field {field.name!r}; {remedy}")
        matched[field.name] = loader
    return matched


def _get_default_loader(field: dataclasses.Field[Any]) -> Callable[[], Any] | None:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory
    return None if field.default is dataclasses.MISSING else lambda: field.default


class _StoredFields(Mapping[str, Any]):
    """Stored field values, each decoded on access."""

    def __init__(self, loaders: Loaders) -> None:
        self._loaders = loaders

    def __getitem__(self, name: str) -> Any:
        return self._loaders[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __len__(self) -> int:
        return len(self._loaders)

"""The base class of artifacts, and the names under which they are stored."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, dataclass_transform

ARTIFACT_TYPES: dict[str, type[Artifact]] = {}
"""Every loaded artifact class, by its stored name."""


def stored_field(stored_name: str, **options: Any) -> Any:
    """Declare an artifact field whose name in stored files differs from its Python name.

    Args:
        stored_name: The name in stored files.
        **options: Passed to `dataclasses.field`, such as `default`.
    """
    return dataclasses.field(metadata={"stored_name": stored_name}, **options)


class _LazyField:
    """A non-data descriptor that decodes a stored field on first access and caches it on the instance."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, artifact: Artifact | None, owner: type) -> Any:
        if artifact is None:
            raise AttributeError(self._name)  # otherwise a subclass that redeclares the field takes this as its default
        state = vars(artifact)
        return state.setdefault(self._name, state["_loaders"][self._name]())


@dataclass_transform(
    frozen_default=True, eq_default=False, kw_only_default=True, field_specifiers=(dataclasses.field, stored_field)
)
class Artifact:
    """A frozen dataclass that is stored without pickle. Subclass it and declare fields.

    A field holds a NumPy array, a `LazyArray`, an Arrow table, another artifact, a JSON value, or a list or
    str-keyed dict of those. Tuples are loaded as lists. A stored field is decoded on first access.

    A subclass takes two class keywords. `stored_name` is its name in stored files, by default `PACKAGE.ClassName`.
    `version` is the version of its stored fields, by default 1; raise it and override `migrate` when they change.
    """

    stored_name: ClassVar[str]
    stored_version: ClassVar[int]

    def __init_subclass__(cls, *, stored_name: str | None = None, version: int = 1) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(cls, frozen=True, eq=False, kw_only=True, repr=False)
        for name in cls.get_stored_field_names():
            setattr(cls, name, _LazyField(name))
        cls.stored_name = stored_name or f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        cls.stored_version = version
        ARTIFACT_TYPES[cls.stored_name] = cls

    @classmethod
    def get_fields(cls) -> tuple[dataclasses.Field[Any], ...]:
        """Return the dataclass fields in declaration order."""
        return dataclasses.fields(cls)  # type: ignore[arg-type]

    @classmethod
    def get_stored_field_names(cls) -> dict[str, str]:
        """Return the stored name of each field, by its Python name."""
        return {field.name: field.metadata.get("stored_name", field.name) for field in cls.get_fields()}

    @classmethod
    def from_loaders(cls, loaders: Mapping[str, Callable[[], Any]]) -> Self:
        """Return an artifact that calls `loaders[name]` on the first access to field `name`."""
        artifact = object.__new__(cls)
        vars(artifact)["_loaders"] = loaders
        return artifact

    @classmethod
    def migrate(cls, stored: Mapping[str, Any], version: int) -> Self:
        """Return the artifact that an earlier `version` of this class stored.

        Args:
            stored: The field values by their stored names at that version. Each is decoded on access.
            version: The stored version, which is below `stored_version`.
        """
        raise NotImplementedError(f"{cls.stored_name} has no migration from version {version}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.get_stored_field_names()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.format_summary() or ', '.join(self.get_stored_field_names())}>"

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which the fields named in `changes` have new values."""
        unchanged = [name for name in self.get_stored_field_names() if name not in changes]
        return type(self)(**{name: getattr(self, name) for name in unchanged}, **changes)

    def format_summary(self) -> str:
        """Return a short description for the table of steps that a run prints."""
        return ""

    def get_alignment(self) -> dict[str, Any]:
        """Return the `Strings` that a stage's other inputs must share: `documents` (the ids), `vocabulary`, or both."""
        return {}

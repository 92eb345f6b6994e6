"""Stage options: common types, validation against annotations, and the files that values name."""

import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Interval, Le
lazy from pydantic import ConfigDict, TypeAdapter, ValidationError
lazy from pydantic_core import to_jsonable_python

from topicflow.engine.sources import Source
from topicflow.errors import UserError

MAX_TOPICS = 10_000

type TopicCount = Annotated[int, Ge(1), Le(MAX_TOPICS)]
type Prior = Annotated[float, Gt(0), Le(1e6)] | Literal["auto"]
type Count = Annotated[int, Ge(1)]
type Fraction = Annotated[float, Interval(ge=0, le=1)]
type Seed = Annotated[int, Ge(0), Le(2**63 - 1)]

type FileOption = Path | Source


@cache
def get_list_adapter(annotation: Any) -> Any:
    """Return the pydantic adapter of `list[annotation]`. An adapter of a bare model would reject the config."""
    return TypeAdapter(list[annotation], config=ConfigDict(allow_inf_nan=False))


def validate_value(annotation: Any, value: Any) -> Any:
    """Return `value` as the type `annotation`.

    The value passes through JSON, where strict validation still accepts a string for a path or a date.

    Raises:
        UserError: The value does not match. The message continues a sentence whose subject is the option.
    """
    json_value = to_json(value)
    try:
        return get_list_adapter(annotation).validate_json(json.dumps([json_value]), strict=True)[0]
    except ValidationError as error:
        constraints = dict.fromkeys(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
        actual = json.dumps(json_value, ensure_ascii=False)
        raise UserError(f"should be {', or '.join(constraints)}; it is {actual[:80]}") from None


def map_files(value: Any, transform: Callable[[FileOption], Any]) -> Any:
    """Return a copy of the option `value` with `transform` applied to each path in it."""
    if isinstance(value, Path | Source):
        return transform(value)
    if isinstance(value, list | tuple):
        items = [map_files(item, transform) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict):
        return {key: map_files(item, transform) for key, item in value.items()}
    return value


def list_files(value: Any) -> list[FileOption]:
    """Return the paths in the option `value`."""
    files: list[FileOption] = []
    map_files(value, files.append)
    return files


def to_json(value: Any, convert_file: Callable[[FileOption], Any] = str) -> Any:
    """Return the option `value` as JSON values, with each path replaced by `convert_file(path)`."""
    return to_jsonable_python(map_files(value, convert_file), fallback=_convert_numpy)


def _convert_numpy(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise UserError(f"cannot be a {type(value).__name__}; options are numbers, text, lists and mappings")
    return value.tolist()


def make_absolute[F: FileOption](file: F, directory: Path) -> F:
    """Return the absolute form of `file`, which is relative to `directory`. A URL is returned unchanged."""
    if isinstance(file, Source) and file.is_url:
        return file
    return type(file)(os.path.normpath(directory.absolute() / Path(str(file)).expanduser()))


def hash_file(file: FileOption) -> str:
    """Return a digest of the content of the file, directory or glob `file`."""
    return Source(str(file)).hash_content()

"""Reading and writing YAML 1.2."""

import io
from typing import Any

lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from topicflow.errors import UserError
lazy from topicflow.decoding import detect_encoding

MAX_BYTES = 1 << 20
MAX_DEPTH = 20


def parse_yaml(content: str | bytes, name: str) -> Any:
    """Parse `content` into containers that carry line numbers.

    Args:
        content: Text, or bytes in any encoding.
        name: The file name that error messages give.

    Raises:
        UserError: The content is invalid, or exceeds `MAX_BYTES` or `MAX_DEPTH`.
    """
    if len(content) > MAX_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_BYTES >> 20} MB")
    yaml, text = YAML(), ""
    yaml.max_depth = MAX_DEPTH
    try:
        return yaml.load(text := content.decode(detect_encoding(content)) if isinstance(content, bytes) else content)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{name}:{line}: byte {error.object[error.start]:#x} is not valid {error.encoding}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = " ".join(str(getattr(error, "problem", None) or error).split())[:200]
        if "'\\t'" in problem:
            problem += "; indent with spaces, not tabs"
        if "\xa0" in text:
            problem += "; it has non-breaking spaces, which text from a web page may contain"
        raise UserError(f"{name}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {problem}") from None


def dump_yaml(content: Any) -> str:
    """Return `content` as YAML text."""
    yaml, stream = YAML(), io.StringIO()
    yaml.width = 120
    yaml.dump(content, stream)
    return stream.getvalue()

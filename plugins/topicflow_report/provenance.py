"""The workflow and its notices as JSON, with paths removed, and ids and text redacted on request."""

import re
from pathlib import PurePosixPath, PureWindowsPath
from textwrap import shorten
from typing import Any
from urllib.parse import urlsplit

import topicflow as tf
from topicflow_report.masking import mask_range

_QUOTED_STRING = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")
_PARENTHESIZED_EXAMPLES = re.compile(r"(:|, such as) [^()]*(?=\))")
_MAX_OPTION_LENGTH = 400  # characters
_MAX_OPTION_ITEMS = 100
_MAX_NOTE_LENGTH = 2000  # characters
_MAX_NOTES_PER_STEP = 20


def describe_workflow(workflow: tf.FittedWorkflow, title: str | None) -> dict[str, Any]:
    """Return the JSON fields `title`, `version` and `workflow`. The default title names the first input file."""
    sources = [value for step in workflow.steps.values() for value in step.options.values() if type(value) is tf.Source]
    file_name = _get_file_name(sources[0]) if sources else ""
    return {
        "title": title or (f"Topics in {file_name}" if file_name and "*" not in file_name else "Topics"),
        "version": workflow.provenance.versions.get("topicflow", tf.__version__),
        "workflow": _describe_steps(workflow),
    }


def _describe_steps(pipeline: tf.Pipeline) -> list[dict[str, Any]]:
    records = {name: step.to_dict(_get_file_name) for name, step in pipeline.steps.items()}
    return [
        {
            "name": name,
            "use": record.pop("use"),
            "inputs": record.pop("inputs", {}),
            "options": _sanitize_option(record),
        }
        for name, record in records.items()
    ]


def _get_file_name(location: object) -> str:
    """Return the last component of a path or URL. A URL's authority and query may contain credentials."""
    text = str(location)
    return PureWindowsPath(urlsplit(text).path if "://" in text else text).name


def _sanitize_option(value: Any) -> Any:
    """Truncate an option value, and reduce paths to file names, because a plugin may declare a path as `str`."""
    if isinstance(value, dict):
        return {key: _sanitize_option(item) for key, item in list(value.items())[:_MAX_OPTION_ITEMS]}
    if isinstance(value, list):
        items = [_sanitize_option(item) for item in value[:_MAX_OPTION_ITEMS]]
        return [*items, "…"] if len(value) > _MAX_OPTION_ITEMS else items
    if not isinstance(value, str):
        return value
    is_path = "://" in value or PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute()
    return mask_range(_get_file_name(value) if is_path else value, 0, _MAX_OPTION_LENGTH)


def collect_notes(pipeline: tf.Pipeline, model_step: str, *, redact: bool) -> dict[str, list[str]]:
    """Return the notices of `model_step` and its upstream steps, by step name.

    Reader steps are excluded, because their notices quote values from columns that the report may not disclose.

    Args:
        pipeline: The fitted steps.
        model_step: The name of the model's step.
        redact: Remove quoted strings and parenthesized examples, in which stages list document ids and rare words.
    """
    corpus_steps = set(pipeline.find_steps(tf.Corpus))
    reader_steps = {name for name in corpus_steps if corpus_steps.isdisjoint(pipeline.steps[name].inputs.values())}
    included_steps = {*pipeline.get_upstream(model_step), model_step} - reader_steps
    return {
        name: [
            shorten(_redact_note(note) if redact else note, _MAX_NOTE_LENGTH) for note in notes[:_MAX_NOTES_PER_STEP]
        ]
        for name, notes in pipeline.notes.items()
        if notes and name in included_steps
    }


def _redact_note(note: str) -> str:
    return re.sub(r"…(, …)+", "…", _PARENTHESIZED_EXAMPLES.sub("", _QUOTED_STRING.sub("…", note)))

"""The file of topic edits that the offline report downloads."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from topicflow.artifacts.models import TopicModel
from topicflow.errors import UserError
from topicflow.formatting import format_list
from topicflow.results.editing import apply_edit, parse_edit
from topicflow.results.fitted_workflow import FittedWorkflow
from topicflow.topics.name_matching import NameEntry, match_entries

MAX_BYTES = 16 << 20


class FileEdit(BaseModel):
    """The arguments of `Result.edit_topics`, and the signature words of each topic that they name."""

    model_config = ConfigDict(extra="forbid")

    merge: list[list[int]] = []
    drop: list[int] = []
    split: dict[int, int] = {}
    rename: dict[int, str] = {}
    group: dict[str, list[int]] = {}
    words: dict[int, str]


def apply_edit_file(workflow: FittedWorkflow, path: Path) -> FittedWorkflow:
    """Apply the edits in the JSON file `path`, in order, to the topics that have their words.

    Raises:
        UserError: The file is invalid, or names a topic that the result no longer has.
    """
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES >> 20} MB")
    try:
        edits = TypeAdapter(list[FileEdit]).validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{path} is not a file of topic edits: {problem['msg']} at {list(problem['loc'])}") from None
    for edit in edits:
        entries = [NameEntry(topic, str(topic), words) for topic, words in edit.words.items()]
        matches = match_entries(entries, workflow.get_artifact(TopicModel))
        numbers = {entries[index].topic: topic for index, topic in matches.items()}
        lists = [*edit.merge, edit.drop, edit.split, edit.rename, *edit.group.values()]
        if missing := sorted({topic for topics in lists for topic in topics} - numbers.keys()):
            raise UserError(f"{path} edits topic {format_list(missing)}, which no current topic matches any more")
        workflow = apply_edit(
            workflow,
            parse_edit(
                workflow,
                [[numbers[topic] for topic in members] for members in edit.merge],
                [numbers[topic] for topic in edit.drop],
                {numbers[topic]: part_count for topic, part_count in edit.split.items()},
                {numbers[topic]: name for topic, name in edit.rename.items()},
                {name: [numbers[topic] for topic in members] for name, members in edit.group.items()},
            ),
        )
    return workflow

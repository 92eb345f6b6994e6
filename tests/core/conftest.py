import shutil
from pathlib import Path

import pytest

WORKFLOW = """\
version: 1
plugins: [toy.py]
steps:
  docs: {use: lines, path: docs.txt}
  tokens: {use: split, stop: stop.txt}
  bow: {use: count}
  model:
    use: guess
    topics: 3
  sizes: {use: sizes}
"""


@pytest.fixture
def toy_workflow(work_directory):
    """A workflow of toy stages in the working directory, with its plugin, helper and data."""
    shutil.copy(Path(__file__).with_name("toy_plugin.py"), "toy.py")
    Path("toy_helper.py").write_text("def fold(text):\n    return text.lower()\n")
    Path("docs.txt").write_text("a:The cats purr\nb:the dogs bark\nc:cats and dogs\n")
    Path("stop.txt").write_text("the\n")
    Path("toy.yaml").write_text(WORKFLOW)
    return Path("toy.yaml")

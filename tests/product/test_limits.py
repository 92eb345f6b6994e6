"""Input past a limit is refused by name, with little memory to spare."""

import gzip
from pathlib import Path

import psutil
import pytest

from tests.product.children import resource, run_with_limit

SPARE_BYTES = 1536 << 20  # of address space, of which each new thread reserves much
ALIASES = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n" for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)
FILES_OVER_LIMIT = {
    "aliases.yaml": (lambda: ALIASES.encode(), "aliases expanded"),
    "cycle.yaml": (lambda: b"a: &a [*a]", "levels|unknown key"),
    "deep.yaml": (lambda: b"[" * 5000, "depth"),
    "long.yaml": (lambda: b"#" * 2**21, "1 MB"),
    "bomb.txt.gz": (lambda: gzip.compress(b"a line\n" * 2**21) * 400, "times"),
    "long.txt": (lambda: b"word " * 21_000_000, "limit of 50 MB"),
    "deep.jsonl": (lambda: b'{"text": "a", "b": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "32"),
    "wide.csv": (lambda: b"text" + b"".join(b",c%d" % n for n in range(100_000)) + b"\n", "2,000"),
}


def run_and_get_error(*arguments):
    status, message = run_with_limit(resource.RLIMIT_AS, psutil.Process().memory_info().vms + SPARE_BYTES, *arguments)
    assert status == 2, message
    return message


@pytest.mark.parametrize("name", FILES_OVER_LIMIT)
def test_file_over_limit_is_rejected(fitted, work_directory, name):
    content, cause = FILES_OVER_LIMIT[name]
    Path(name).write_bytes(content())
    message = run_and_get_error("run" if name.endswith(".yaml") else "fit", name)
    assert name in message
    assert any(words in message for words in cause.split("|")), message


def test_topic_count_over_limit_is_rejected(news, work_directory):
    assert "less than or equal to 10000" in run_and_get_error("fit", news, "--topics", 10**9)


@pytest.mark.parametrize("trainer", ["lda-variational", "plsi"])
def test_job_over_memory_limit_reports_estimate(fitted, work_directory, trainer):
    Path("wide.txt").write_text("3\n100000\n2\n1 1 1\n3 100000 1\n")
    Path("wide.yaml").write_text(
        f"steps: {{bow: {{use: read-counts, path: wide.txt}}, model: {{use: {trainer}, topics: 10000}}}}"
    )
    message = run_and_get_error("run", "wide.yaml")
    assert "GB of memory" in message
    assert "topics" in message.partition("is available")[2]

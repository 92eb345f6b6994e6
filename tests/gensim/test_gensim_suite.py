"""Runs gensim's own test modules from the peer's installation, with their imports redirected to topicflow_gensim."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from tests.gensim.gensim_suite import PACKAGE_VARIABLE
from tests.peers import call_in_gensim

CORE_MODULES = ["corpora_dictionary", "tfidfmodel", "ldamodel", "lsimodel", "coherencemodel", "phrases"]
OTHER_MODULES = [
    *("bm25model", "corpora", "corpora_hashdictionary", "hdpmodel", "lee", "logentropy_model", "matutils", "miislita"),
    *("normmodel", "parsing", "rpmodel", "similarities", "similarity_metrics", "tmdiff", "utils"),
]


def find_gensim_package():
    from importlib.util import find_spec

    return find_spec("gensim").submodule_search_locations[0]


def test_gensim_suite_fails_only_as_documented(tmp_path):
    environment = {PACKAGE_VARIABLE: call_in_gensim(find_gensim_package), "PYTHONPATH": str(Path(__file__).parent)}
    modules = [f"gensim.test.test_{name}" for name in CORE_MODULES + OTHER_MODULES]
    options = ["-p", "gensim_suite", "--import-mode=importlib", "--junit-xml=results.xml", "--pyargs"]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *modules],
        cwd=tmp_path,
        env=os.environ | environment | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    cases = list(ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
    failed = {
        f"{case.get('classname').rpartition('.')[2]}.{case.get('name')}"
        for case in cases
        if any(case.find(outcome) is not None for outcome in ("failure", "error", "skipped"))
    }
    manual = (Path(__file__).parents[2] / "docs/gensim.md").read_text("utf-8")
    assert failed == set(re.findall(r"`(Test\w+\.test\w+)`", manual)), process.stdout[-5000:]
    assert len(cases) > 400

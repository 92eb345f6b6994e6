import re
from pathlib import Path

import pandas as pd

TUTORIAL = Path(__file__).parents[2] / "docs/findings.md"


def test_tutorial_writes_table_and_figures(corpora_directory, work_directory):
    speeches = pd.read_json(corpora_directory / "sotu/docs.jsonl.gz", lines=True)
    namespace = {"speeches": speeches[["year", "president", "party", "text"]]}
    _, *blocks = re.findall(r"^```py\n(.*?)^```$", TUTORIAL.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    exec("\n".join(blocks), namespace)  # the first block loads the same speeches from a package
    assert "tariff" in namespace["result"].topics()[namespace["tariff"]]["words"]
    assert len(pd.read_csv("parties.csv")) == 20
    assert {path.name for path in work_directory.glob("*.pdf")} == {"tariff.pdf", "wording.pdf"}

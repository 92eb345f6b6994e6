import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import topicflow as tf
from topicflow.cli.search_commands import search
from topicflow_similarity.passages import PASSAGE_BYTES

FILLER = "Der Käse liegt schön auf dem Tisch, und niemand weiß wozu. " * 60
TEXTS = [
    f"{FILLER}A zeppelin crossed the harbour. {FILLER}The walrus slept. {FILLER}",
    "",
    "  One zeppelin.  ",
    f"<style>{'hidden: rule; ' * 200}</style> <a title='{'tooltip ' * 300}'>walrus</a>",
    "我们研究主题模型。" * 200,
]


@pytest.fixture(scope="module")
def indexed(build_index):
    return build_index(TEXTS, language="en")


def test_passages_preserve_terms_of_entire_texts(indexed):
    collection, expected = indexed["search"].collection, tf.call("search-terms", tf.Corpus.of(TEXTS), language="en")
    assert collection.passages.counts[0] == round(len(TEXTS[0].encode()) / PASSAGE_BYTES)
    assert collection.passages.counts[4] > 1
    for document, terms in enumerate(collection.read(np.arange(len(TEXTS)))):
        assert terms.tolist() == collection.find(expected.row(document)).tolist()


@pytest.mark.parametrize("unit", ["document", "passage"])
@pytest.mark.parametrize("ranker", ["hybrid", "bm25"])
def test_hits_have_character_offsets(indexed, unit, ranker):
    hits = indexed.search("zeppelin", 2, unit=unit, ranker=ranker)
    assert {hit.document for hit in hits} == {0, 2}
    for hit in hits:
        assert TEXTS[hit.document][hit.start : hit.end] == hit.passage
        assert [hit.passage[start:end] for start, end in hit.marks] == ["zeppelin"]


def test_passage_unit_returns_each_matching_passage(indexed):
    hits = indexed.search("zeppelin walrus", unit="passage", ranker="bm25")
    assert (sorted(hit.document for hit in hits), hits.total) == ([0, 0, 2, 3], 4)
    query = "+zeppelin +walrus"
    assert [len(indexed.search(query, syntax="operators", unit=unit)) for unit in ("document", "passage")] == [1, 0]


def test_hit_lists_words_outside_its_passage(indexed):
    (hit,) = (hit for hit in indexed.search("walrus zeppelin") if hit.document == 0)
    assert sorted(hit.words) == ["walrus", "zeppelin"]


@pytest.mark.parametrize("unit", ["document", "passage"])
@pytest.mark.parametrize("ranker", ["hybrid", "bm25", "topics"])
def test_pages_partition_all_hits(result, ranker, unit):
    options = {"ranker": ranker, "unit": unit, "details": False}
    all_hits = result.search("doctor loan anchor wind", 1000, **options)
    pages = [result.search("doctor loan anchor wind", 45, offset=offset, **options) for offset in range(0, 300, 45)]
    assert [hit for page in pages for hit in page] == all_hits
    assert {page.total for page in pages} == {len(all_hits)}


def test_search_scores_equal_scores_of_hits(result):
    scores, hits = result.search_scores("anchor"), result.search("anchor", 1000)
    assert {hit.document: hit.score for hit in hits} == {i: scores[i] for i in np.flatnonzero(scores > -np.inf)}


def test_pickled_hits_keep_total_and_suggestions(result):
    hits = pickle.loads(pickle.dumps(result.search("anchor mortgge", 1, ranker="bm25")))
    assert (hits.total, hits.suggestions) == (len(result.search("anchor", 999, ranker="bm25")), ["anchor mortgage"])


def test_format_1_index_supports_new_queries(tmp_path):
    result = tf.load(shutil.copytree(Path(__file__).parents[1] / "formats/format-1/standard", tmp_path / "copy"))
    assert result.search("kayks").suggestions == ["kayaks"]
    assert "new-1" in [hit.id for hit in result.search("kaya*", syntax="operators", unit="passage")]
    assert result["search"].compact().search(["kayaks"], result.workflow) == result.search_many(["kayaks"])


def test_command_passes_options(result, tmp_path):
    result.save(tmp_path / "saved")
    arguments = [str(tmp_path / "saved"), "anchor -sail", "--syntax", "operators", "--offset", "2", "--facet", "theme"]
    expected = result.search("anchor -sail", offset=2, syntax="operators")
    answer = json.loads(CliRunner().invoke(search, [*arguments, "--json"], catch_exceptions=False).stdout)
    assert [hit["id"] for hit in answer["hits"]] == [hit.id for hit in expected]
    assert answer["facets"] == {"theme": [{"value": "sailing", "count": expected.total}]}
    assert CliRunner().invoke(search, arguments, catch_exceptions=False).stdout.startswith(" 3. sailing")

"""Removing a document leaves none of its own words in what the text stages learned."""

import pytest

import topicflow as tf

TEXTS = {
    "secret": "Zanzi-quux lives at Vorpal Glade. " * 6 + "Solar. 秘密計畫，甲秘密計畫乙，丙秘密計畫丁，戊秘密計畫己",
    **{f"d{index}": f"Harbor cranes lift cargo{index} near solar panels, solar panels shine" for index in range(6)},
}
STEPS = {
    "docs": tf.Corpus.of(TEXTS.values(), TEXTS),
    "terms": {"use": "search-terms"},
    "tokens": {"use": "tokenize", "language": "en"},
    "stems": {"use": "stem", "inputs": {"tokens": "tokens"}},
    "phrases": {"use": "phrases", "inputs": {"tokens": "stems"}},
    "bow": {"use": "bag-of-words", "min_docs": 1, "inputs": {"tokens": "phrases"}},
    "weights": {"use": "tf-idf"},
}
OWN_WORDS = "zanzi", "quux", "vorpal", "glade", "秘密"


def list_strings(value):
    """Return all strings of an artifact, at any depth."""
    match value:
        case tf.Strings():
            return value.tolist()
        case tf.Artifact():
            return list_strings([getattr(value, name) for name in value.get_stored_field_names()])
        case dict():
            return list_strings(list(value.values()))
        case list() | tuple():
            return [string for item in value for string in list_strings(item)]
    return [value] if isinstance(value, str) else []


def find_own_words(result):
    text = " ".join(list_strings([result[name] for name in STEPS if name != "docs"])).lower()
    return [word for word in OWN_WORDS if word in text]


@pytest.mark.parametrize("adds_first", [False, True])
def test_removal_erases_own_words_and_keeps_phrases(tmp_path, adds_first):
    result = tf.run({"steps": STEPS}, cache=False)
    assert find_own_words(result) == list(OWN_WORDS)
    expected = result.workflow.replay([TEXTS["d0"]])["phrases"].row(0)
    assert any("solar_panels" in word for word in expected)
    result.save(tmp_path / "result")
    if adds_first:
        tf.update(tmp_path / "result", {"added": "Tugboats pass solar panels"})
    assert not find_own_words(tf.update(tmp_path / "result", remove=["secret"]))
    updated = tf.update(tmp_path / "result", {"copy": TEXTS["d0"] + "."})
    assert updated["phrases"].row(len(updated["phrases"].rows) - 1) == expected
    assert updated["weights"].weights.shape == (7 + adds_first, len(updated["bow"].vocabulary))

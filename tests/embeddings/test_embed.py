from pathlib import Path

import numpy as np
import pytest

import topicflow as tf
from topicflow.testing import check_stage
from topicflow_embeddings.embedding import ENGLISH_MODEL, MULTILINGUAL_MODEL


def embed_texts(texts, **options):
    return tf.call("embed", tf.Corpus.of(texts), **options)


def test_embed_satisfies_stage_contract(theme_model):
    check_stage("embed")


def test_passages_cover_long_text_within_model_limit(theme_model):
    text = " ".join(f"word{index}" for index in range(500))
    embeddings = embed_texts(["river", text])
    passages = [text[start:end] for start, end in embeddings.rows.spans[1:]]
    assert "".join(passages) == text
    assert {len(passage.split()) for passage in passages} == {31, 32}
    expected = theme_model.encode_query(["river", *passages])
    assert np.einsum("ij,ij->i", embeddings.get_passage_vectors(), expected).min() > 0.999
    assert embeddings.codes.dtype == np.int8


def test_duplicates_are_embedded_once_and_empty_texts_never(theme_model):
    vectors = embed_texts(["river boat", "", "river boat", " \n", "loan"]).get_vectors()
    assert sorted(theme_model.encoded_passages) == ["loan", "river boat"]
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 0, 1, 0, 1])
    assert np.array_equal(vectors[0], vectors[2])


def test_empty_corpus_is_refused(theme_model):
    with pytest.raises(tf.UserError, match="nothing to embed"):
        embed_texts(["", " "])


@pytest.mark.parametrize(
    ("english_count", "german_count", "expected"),
    [(20, 0, ENGLISH_MODEL), (0, 20, MULTILINGUAL_MODEL), (30, 10, MULTILINGUAL_MODEL)],
)
def test_default_model_follows_languages(theme_model, english_count, german_count, expected):
    texts = ["The boat is on the river, and it has been there for a while"] * english_count
    texts += ["Das Boot ist auf dem Fluss, und es wird nicht mit der Flut kommen"] * german_count
    assert embed_texts([f"{text} {index}" for index, text in enumerate(texts)]).encoder.model.name == expected


def test_changing_other_steps_does_not_embed_again(theme_result, theme_model, make_texts):
    theme_model.encoded_passages.clear()
    tf.fit(make_texts(60), topics=2, embed=True, set={"tokens.stop_words": ["river"]})
    assert theme_model.encoded_passages == []


def test_changed_model_directory_invalidates_cache(theme_model):
    (directory := Path("model")).mkdir()
    revisions = []
    for weights in "first", "first", "second":
        (directory / "weights").write_text(weights)
        result = tf.run({"steps": {"docs": tf.Corpus.of(["river"]), "embed": {"use": "embed", "model": "model"}}})
        revisions.append(result["embed"].encoder.model.revision)
    assert revisions[0] == revisions[1] != revisions[2]
    assert theme_model.encoded_passages == ["river", "river"]


def test_missing_directory_is_named(theme_model):
    with pytest.raises(tf.UserError, match=r"directory '\./absent' does not exist"):
        embed_texts(["river"], model="./absent")


def test_update_embeds_only_new_documents_and_removal_deletes_vectors(theme_result, theme_model):
    theme_result.save("out")
    theme_model.encoded_passages.clear()
    added = tf.update("out", {"secret": "zeppelin rose compost", "empty": "", "new": "loan profit margin"})
    assert sorted(theme_model.encoded_passages) == ["loan profit margin", "zeppelin rose compost"]
    secret_code = added["embed"].codes[-2].tobytes()

    def is_stored():
        return any(secret_code in path.read_bytes() for path in Path("..").rglob("*") if path.is_file())

    assert is_stored()
    removed = tf.update("out", remove=["secret", theme_result.ids[0]])
    assert not is_stored()
    assert len(theme_model.encoded_passages) == 2
    assert np.array_equal(removed["embed"].get_vectors()[:-2], theme_result["embed"].get_vectors()[1:])
    assert removed.search("loan profit margin")[0].id == "new"

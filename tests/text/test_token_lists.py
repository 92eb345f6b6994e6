import numpy as np
import pytest

import topicflow as tf
from topicflow_text import StepTokenizer, build_bag_of_words, extract_search_terms, located_terms, query_terms, tokenize

LISTS = [["new_york", "The", "tax", "3rd"], ["los angeles", ":-)", "", "<b>"], [], ["C++", "naïve", "tax"]]


def fit_tokens(documents, **options):
    return tokenize(tf.Corpus.of(documents), tf.Context(), **options)


def apply_tokenizer(fitted, documents):
    return tokenize.apply(fitted, tf.Corpus.of(documents), tf.Context())


def list_rows(tokens):
    return [tokens.row(row) for row in range(len(tokens.rows))]


def test_token_lists_are_taken_as_they_are():
    assert list_rows(fit_tokens(LISTS)) == [[token for token in tokens if token] for tokens in LISTS]


def test_spans_locate_tokens_in_joined_text():
    corpus, tokens = tf.Corpus.of(LISTS), apply_tokenizer(fit_tokens(LISTS), LISTS)
    documents = np.repeat(tokens.rows.document, np.diff(tokens.offsets)).tolist()
    located = [
        corpus.texts[document][start:end] for document, (start, end) in zip(documents, tokens.spans, strict=True)
    ]
    assert located == tokens.vocabulary.take(tokens.words).tolist()


def test_raw_text_matches_fitted_tokens():
    tokens = apply_tokenizer(fit_tokens(LISTS), ["The New York, tax. (Los Angeles) :-) unseen"])
    assert tokens.row(0) == ["The", "new_york", "tax", "los angeles", ":-)", "unseen"]


def test_lists_and_raw_texts_mix_in_any_order():
    documents, expected = (
        ["The cats purr", ["The", "dog_s"], "Dogs bark"],
        [["cats", "purr"], ["The", "dog_s"], ["dogs", "bark"]],
    )
    assert list_rows(fit_tokens(documents)) == expected
    assert list_rows(apply_tokenizer(fit_tokens(["cats purr"]), documents)) == expected


def test_lists_with_equal_text_are_duplicates_only_if_tokens_are_equal():
    assert fit_tokens([["a b"], ["a", "b"], ["a b"], "a b cats"]).rows.original.tolist() == [0, 1, 0, 3]


def test_explicit_stop_words_apply_to_lists():
    assert fit_tokens(LISTS, stop_words=["new_york", "the"]).row(0) == ["The", "tax", "3rd"]


def test_long_list_trains_as_passages():
    words = [f"é{index}" for index in range(100)]
    tokens, corpus = fit_tokens([["short"], words], passage_words=10), tf.Corpus.of([["short"], words])
    assert list_rows(tokens)[1:] == [words[start : start + 10] for start in range(0, 100, 10)]
    assert [tokens.rows.get_text(corpus, row).split() for row in range(11)] == list_rows(tokens)


def test_search_terms_keep_tokens_whole():
    terms = extract_search_terms(tf.Corpus.of([["new_york", "The", "running", ":-)", "<b>", "主题"]]), tf.Context())
    assert terms.row(0) == ["new_york", "the", "running", "-", "<b>", "主", "主题", "题"]
    languages = terms.learned["languages"]
    assert query_terms(["New_York, the running :-) <b> 主题"], languages) == [terms.row(0)]
    assert located_terms("(new_york)", languages) == [("new_york", 1, 9)]


def test_search_finds_only_documents_with_the_token():
    result = tf.fit([["new_york", "tax"], ["new_deal", "tax"], ["york", "minster"]], 2, cache=False)
    assert [hit.id for hit in result.search("new_york", ranker="bm25")] == ["0"]


@pytest.mark.parametrize("from_file", [False, True])
def test_fixed_vocabulary_sets_columns(tmp_path, from_file):
    words, ctx = ["Dogs", "zebra", "colour", "cats"], tf.Context()
    (tmp_path / "words.txt").write_text("\r\n".join(words) + "\n\n")
    tokens = fit_tokens(["cats chase dogs dogs", "color of birds"])
    bow = build_bag_of_words(tokens, ctx, vocabulary=tmp_path / "words.txt" if from_file else words, min_docs=9)
    assert bow.vocabulary.tolist() == ["dogs", "zebra", "color", "cats"]
    assert bow.counts.dense().tolist() == [[2, 0, 0, 1], [0, 0, 1, 0]]
    assert "not among the tokens: zebra." in ctx.notes[-1]
    assert build_bag_of_words.apply(bow, apply_tokenizer(tokens, ["Zebra"]), ctx).counts.dense().tolist() == [
        [0, 1, 0, 0]
    ]


def test_fixed_vocabulary_matches_lists_exactly():
    bow = build_bag_of_words(fit_tokens(LISTS), tf.Context(), vocabulary=["the", "The", "los angeles"])
    assert bow.counts.sum_columns().tolist() == [0, 1, 1]


@pytest.mark.parametrize(("words", "message"), [(["tax", "tax"], "'tax' more than once"), (["zebra"], "no word of")])
def test_invalid_fixed_vocabulary_raises_error(words, message):
    with pytest.raises(tf.UserError, match=message):
        build_bag_of_words(fit_tokens(LISTS), tf.Context(), vocabulary=words)


@tf.stage("irregular-plurals", per_document=True)
def tokenize_plurals(corpus: tf.Corpus) -> tf.Tokens:
    """Split at whitespace, with `mice` as `mouse`."""
    return tf.Tokens.of(corpus.ids, (text.strip(".").replace("mice", "mouse").split() for text in corpus.texts))


@pytest.mark.parametrize(("stage", "term"), [(tokenize_plurals, "mouse"), ("tokenize", "mice")])
def test_step_tokenizer_analyzes_documents_and_queries(stage, term):
    steps = {"docs": tf.Corpus.of(["cats chase mice", "dogs bark", "cats chase mice"]), "tokens": {"use": stage}}
    pipeline = tf.run({"steps": steps}, cache=False).workflow
    tokenizer = StepTokenizer(pipeline, "tokens")
    assert list_rows(tokenizer.tokenize(tokenizer.pipeline["docs"]))[2] == ["cats", "chase", term]
    assert query_terms(["mice", ""], tokenizer) == [[term], []]
    assert located_terms("grey mice.", tokenizer) == [("grey", 0, 4), (term, 5, 9)]
    with pytest.raises(tf.UserError, match=r"tokenizer is 'docs'.* tokens"):
        StepTokenizer(pipeline, "docs")

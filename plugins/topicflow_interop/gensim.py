"""Conversion to and from gensim's corpora, dictionaries and LDA models."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import topicflow as tf
lazy from topicflow_kernels.tfidf import iter_document_counts

from .coo_builder import CooBuilder, check_dimension, is_valid_count, is_valid_index, iter_documents, to_unique_strings
from .extras import import_extra
from .imported_model import build_result, create_empty_bow, to_optional_corpus

type Document = Iterable[tuple[int, float]]

# gensim takes the digamma of both priors, so they must be positive.
_MIN_PRIOR = 1e-9


def from_gensim_corpus(
    corpus: Iterable[Document], dictionary: Mapping[int, str], ids: Iterable[object] | None = None
) -> tf.Bow:
    """Convert a gensim corpus to a bag of words.

    Args:
        corpus: Documents as lists of (word id, count). It is iterated once.
        dictionary: The word for each word id.
        ids: One id per document. The default is "0", "1", ...

    Returns:
        A bag of words of shape (documents, largest word id + 1).

    Raises:
        UserError: If a document is malformed, or `ids` has duplicates or the wrong length.
    """
    vocabulary = _build_vocabulary(dictionary, max(dictionary.keys(), default=-1) + 1)
    builder, document_count = CooBuilder("the corpus"), 0
    for document in corpus:
        words, counts = _parse_document(document, document_count, len(vocabulary))
        builder.add_entries(np.full(len(words), document_count), words, counts)
        document_count += 1
    document_ids = to_unique_strings(range(document_count) if ids is None else ids, "ids")
    if len(document_ids) != document_count:
        raise tf.UserError(f"corpus has {document_count:,} documents, but there are {len(document_ids):,} ids or texts")
    matrix = builder.build_matrix(document_count, len(vocabulary))
    return tf.Bow(rows=tf.Rows.from_ids(document_ids), vocabulary=vocabulary, counts=matrix)


def to_gensim_corpus(bow: tf.Bow, package: Any = None) -> tuple[Iterable[Document], Any]:
    """Convert a bag of words to a gensim corpus.

    Args:
        bow: The counts. The passages of a document are summed.
        package: The module whose classes to use, such as `topicflow_gensim`. By default, gensim.

    Returns:
        A re-iterable corpus with one document per id, and its `gensim.corpora.Dictionary`.

    Raises:
        UserError: If gensim is not installed.
    """
    dictionary = _import_submodule("corpora", package).Dictionary()
    document_frequencies, word_totals = np.zeros((2, len(bow.vocabulary)))
    for counts in iter_document_counts(bow):
        document_frequencies += np.bincount(counts.indices, minlength=len(bow.vocabulary))
        word_totals += counts.sum_columns()
    dictionary.token2id = dict(bow.vocabulary.index_by_string)
    dictionary.dfs = dict(enumerate(document_frequencies.round().astype(int).tolist()))
    dictionary.cfs = dict(enumerate(word_totals.round().astype(int).tolist()))
    dictionary.num_docs = len(bow.rows.ids)
    dictionary.num_pos = round(word_totals.sum())
    dictionary.num_nnz = round(document_frequencies.sum())
    return _StreamedCorpus(bow), dictionary


def from_gensim(
    lda: Any,
    corpus: Iterable[Document] | None = None,
    *,
    texts: Iterable[str] | tf.Corpus | None = None,
    ids: Iterable[object] | None = None,
) -> tf.Result:
    """Import a trained gensim `LdaModel`.

    Args:
        lda: The model, including its `state`.
        corpus: The documents' counts. If omitted, the model's words are counted in `texts`.
        texts: The documents' raw texts, which enable similarity, search and the report.
        ids: One id per document.

    Returns:
        A result with the model's topics. It has no documents if both `corpus` and `texts` are omitted.

    Raises:
        UserError: If `lda` is not a trained model, or `corpus`, `texts` and `ids` are inconsistent.
    """
    try:
        statistics, eta = lda.state.sstats, lda.state.eta
    except AttributeError:
        raise tf.UserError(f"lda must be a trained gensim LdaModel with its state, not {type(lda).__name__}") from None
    # gensim's lambda is sstats + eta. Our beta is a scalar, so the excess of eta over its minimum joins the counts.
    beta = float(np.min(eta))
    word_counts = statistics + (eta - beta)
    vocabulary = _build_vocabulary(lda.id2word, lda.num_terms)
    model = tf.TopicModel(
        rows=create_empty_bow(vocabulary).rows,
        vocabulary=vocabulary,
        word_counts=tf.Csr.of(word_counts.T.astype(np.float32)),
        row_counts=tf.Csr.of(np.zeros((0, lda.num_topics), np.float32)),
        alpha=np.array(lda.alpha, np.float64),
        beta=beta,
    )
    documents = to_optional_corpus(texts, ids)
    if corpus is None:
        return build_result(model, None, documents)
    bow = from_gensim_corpus(corpus, dict(enumerate(vocabulary)), ids if documents is None else documents.ids)
    return build_result(model, bow, documents)


def to_gensim(result: tf.Result, package: Any = None) -> Any:
    """Export a result's topic model to gensim.

    Args:
        result: A result with a topic model.
        package: The module whose classes to use, such as `topicflow_gensim`. By default, gensim.

    Returns:
        An `LdaModel` with the same topics, topic order and priors. Its `id2word` is a `Dictionary`.

    Raises:
        UserError: If gensim is not installed.
    """
    model, workflow = result.model, result.workflow
    bow = workflow.get_upstream(workflow.resolve_step(tf.TopicModel)).get_artifact(tf.Bow)
    _, dictionary = to_gensim_corpus(bow, package)
    lda = _import_submodule("models", package).LdaModel(
        num_topics=model.topics,
        id2word=dictionary,
        alpha=np.maximum(model.alpha, _MIN_PRIOR),
        eta=max(model.beta, _MIN_PRIOR),
        random_state=result.provenance.seed % 2**32,
    )
    lda.state.sstats = model.word_counts.dense(np.float32).T.copy()
    lda.state.numdocs = lda.num_updates = len(model.rows.ids)
    lda.sync_state()
    return lda


@dataclass(frozen=True)
class _StreamedCorpus:
    bow: tf.Bow

    def __len__(self) -> int:
        return len(self.bow.rows.ids)

    def __iter__(self) -> Iterator[Document]:
        return iter_documents(self.bow)


def _import_submodule(name: str, package: Any) -> Any:
    try:
        return import_extra(f"gensim.{name}", "gensim") if package is None else getattr(package, name)
    except tf.UserError as error:
        raise tf.UserError(f"{error}. Without gensim, import topicflow_gensim and pass it as `package`") from None


def _build_vocabulary(dictionary: Mapping[int, str], size: int) -> tf.Strings:
    """Return the words in id order, with the placeholder `#ID` for an unused id."""
    check_dimension("the dictionary", size, len(dictionary))
    return to_unique_strings((dictionary.get(index, f"#{index}") for index in range(size)), "the dictionary")


def _parse_document(document: Document, document_index: int, vocabulary_size: int) -> tf.Array:
    """Return the document's word ids and counts, with shape (2, entries)."""
    location = f"document {document_index} of the corpus (0-based)"
    try:
        pairs = list(document)
        words, counts = table = np.array(pairs, np.float64).reshape(len(pairs), 2).T
    except TypeError, ValueError:
        raise tf.UserError(f"{location} is not a list of (word id, count); create it with dictionary.doc2bow") from None
    if not (is_valid := is_valid_index(words, vocabulary_size) & is_valid_count(counts)).all():
        raise tf.UserError(
            f"{location} has {pairs[is_valid.argmin()]}; "
            f"word ids must be below {vocabulary_size} and counts from 0 to 2^31 - 1"
        )
    return table

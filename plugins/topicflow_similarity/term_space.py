"""The `term-space` stage: the TF-IDF matrix and the LSI vectors of a corpus's search terms."""

import numpy as np

import topicflow as tf
from topicflow_kernels.tfidf import compute_idf
from topicflow_similarity.packed_rows import weight_counts
from topicflow_similarity.passages import mask_function_words, narrow_integers
from topicflow_similarity.row_operations import ColumnCounts
lazy from topicflow_similarity.context_vectors import TfidfSample
lazy from topicflow_text import LanguageOption, count_mapped_words


class TermSpace(tf.Artifact, stored_name="topicflow_similarity.TermSpace"):
    """TF-IDF document vectors, and term vectors from latent semantic indexing (LSI)."""

    idf: tf.Array
    """float32, of shape (vocabulary_size,); 0 for a function word."""
    tfidf: tf.Csr = tf.stored_field("documents")
    """Documents x vocabulary, with unit rows."""
    embedded_terms: tf.Array = tf.stored_field("kept")
    """int32, ascending: the vocabulary index of each row of `vectors`."""
    vectors: tf.Array
    """float32, of shape (len(embedded_terms), 128), by descending singular value. Columns beyond the rank are 0."""
    entry_counts: tf.Array | None = None
    """The term count of each entry of `tfidf`."""

    @property
    def counts(self) -> tf.Csr:
        """Documents x vocabulary: the counts that `tfidf` weights."""
        return self.tfidf.replace(data=self.entry_counts)

    def format_summary(self) -> str:
        return f"{len(self.embedded_terms):,} of {len(self.idf):,} terms have vectors"


@tf.stage("term-space")
def build_term_space(terms: tf.Tokens, ctx: tf.Context) -> TermSpace:
    """Weight the output of `search-terms` by TF-IDF, and compute LSI vectors for its terms.

    `similarity` and `search-index` run this stage themselves, and share its result.
    """
    term_count = len(terms.vocabulary)
    is_content = ~mask_function_words(terms.vocabulary)
    counts = count_mapped_words(terms, np.where(is_content, np.arange(term_count), -1), term_count, ctx)
    idf = compute_idf(ColumnCounts(counts, ctx).totals, len(counts)) * is_content
    tfidf = weight_counts(counts, idf, ctx.array(len(counts.data), np.float32), ctx)
    sample = TfidfSample(tfidf, ctx)
    return TermSpace(
        idf=idf,
        tfidf=tfidf,
        embedded_terms=sample.terms,
        vectors=sample.compute_lsi_vectors(),
        entry_counts=narrow_integers(counts.data),
    )


def get_tokenizer_language(pipeline: tf.Pipeline) -> LanguageOption:
    """Return the `language` option of the last tokenizer step in `pipeline`, or "auto" if there is none.

    The similarity and search indexes both use it, so that they share one `search-terms` result.
    """
    tokenizers = [step for step in pipeline.steps.values() if step.use and pipeline.get_stage(step).role == "tokens"]
    return tokenizers[-1].options.get("language", "auto") if tokenizers else "auto"

"""The `topic-hierarchy` stage: a binary tree of the topics, and suggested merges."""

from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy from scipy.cluster.hierarchy import linkage
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

import topicflow as tf
from topicflow_analysis.correlations import standardize_shares
from topicflow_evaluate import TopicAnalysis, build_table, find_duplicate_topics

PROFILE_WORD_COUNT = 200
MAX_SAMPLED_DOCUMENTS = 5_000
MIN_MERGE_CORRELATION = 0.9
_BYTES_PER_PAIR = 64


class Hierarchy(TopicAnalysis, tf.ExportsPreview):
    """A binary tree. With K topics, nodes 0 to K - 1 are the topics, and node K + i joins `children[i]`."""

    children: tf.Array
    """Shape (K - 1, 2), in ascending order of height. The last row is the root."""
    heights: tf.Array
    """Shape (K - 1,): the mean distance, from 0 to 1, between the topics of a node's two children."""
    shares: tf.Array
    """Shape (2 K - 1,): each node's share of the tokens."""
    node_names: list[str]
    """The automatic names of nodes K to 2 K - 2, from the words of their topics together."""
    merges: list[list[int]]
    """Disjoint sets of topics that are suggested for merging, as `edit_topics(merge=...)` takes them."""
    reasons: list[str]
    """The reason for each of `merges`."""

    @property
    def members(self) -> list[list[int]]:
        """The topics under each node, in the tree's order. The last item orders all topics."""
        return _list_members(self.children)

    def cut(self, group_count: int) -> list[list[int]]:
        """Return the topics in each of `group_count` branches."""
        if not 1 <= group_count <= (topic_count := len(self.children) + 1):
            raise tf.UserError(f"group_count must be from 1 to {topic_count}; it is {group_count}")
        joined = self.children[: topic_count - group_count]
        members = _list_members(self.children)
        return sorted(sorted(members[node]) for node in np.setdiff1d(np.arange(topic_count + len(joined)), joined))

    @property
    def table(self) -> pa.Table:
        """A row for each node. `parent` is null for the root, and `merge` numbers the suggested merge of a topic."""
        topic_count = len(self.children) + 1
        parents, merges = np.full((2, len(self.shares)), -1)
        parents[self.children] = topic_count + np.arange(len(self.children))[:, None]
        for index, topics in enumerate(self.merges):
            merges[topics] = index
        return build_table(
            {
                "node": np.arange(len(self.shares)),
                "parent": np.ma.masked_less(parents, 0),
                "name": self.names + self.node_names,
                "height": np.concatenate([np.zeros(topic_count), self.heights]),
                "share": self.shares,
                "topics": [", ".join(map(str, sorted(topics))) for topics in self.members],
                "merge": np.ma.masked_less(merges, 0),
            }
        )

    def get_extra_tables(self) -> dict[str, pa.Table]:
        topics = [",".join(map(str, topics)) for topics in self.merges]
        names = [" | ".join(self.names[topic] for topic in topics) for topics in self.merges]
        return {"merges": build_table({"topics": topics, "names": names, "reason": self.reasons})}

    def get_preview_rows(self, step: str, workflow: tf.FittedWorkflow) -> list[dict[str, Any]]:
        """Return the suggested merges."""
        return list(self.tables(step, workflow)[f"{step}_merges"].to_pylist())

    def format_summary(self) -> str:
        return tf.format_count(len(self.merges), "suggested merge")


@tf.stage("topic-hierarchy")
def build_hierarchy(model: tf.TopicModel, ctx: tf.Context) -> Hierarchy:
    """Arrange the topics in a tree by their words and their documents, and suggest topics to merge."""
    ctx.require_memory(model.topics**2 * _BYTES_PER_PAIR, "use fewer topics")
    correlations = _correlate_documents(model)
    distances = 1 - (_compare_words(model) + correlations.clip(0)) / 2
    tree = np.zeros((0, 4))
    if model.topics > 1:
        tree = linkage(distances[np.triu_indices(model.topics, 1)].clip(0), "average")
    members = _list_members(children := tree[:, :2].astype(np.int64))
    membership = np.zeros((model.topics, len(members)))
    for node, topics in enumerate(members):
        membership[topics, node] = 1
    merges, reasons = _suggest_merges(model, correlations)
    return Hierarchy(
        names=tf.generate_topic_names(model),
        children=children,
        heights=tree[:, 2].copy(),
        shares=model.topic_shares @ membership,
        node_names=_name_nodes(model, membership[:, model.topics :]),
        merges=merges,
        reasons=reasons,
    )


def _list_members(children: tf.Array) -> list[list[int]]:
    members = [[topic] for topic in range(len(children) + 1)]
    for left, right in children.tolist():
        members.append(members[left] + members[right])
    return members


def _compare_words(model: tf.TopicModel) -> tf.Array:
    """Return the cosines between the topics' top words, each weighted by sqrt(phi) log(phi / p(w))."""
    words, topics, phi = tf.rank_words(model, PROFILE_WORD_COUNT)
    weights = np.sqrt(phi) * np.log(phi / tf.compute_word_mass(model, model.trained_shares)[words]).clip(0)
    weights /= np.sqrt(np.bincount(topics, weights**2, model.topics)).clip(np.finfo(float).tiny)[topics]
    profiles = csr_array((weights, (topics, words)), (model.topics, len(model.vocabulary)))
    return (profiles @ profiles.T).toarray()


def _correlate_documents(model: tf.TopicModel) -> tf.Array:
    """Return the correlations between the square roots of the topics' shares, in a sample of the documents."""
    documents = np.flatnonzero(model.document_lengths > 0)
    if not len(documents := np.random.default_rng(0).permutation(documents)[:MAX_SAMPLED_DOCUMENTS]):
        return np.eye(model.topics)
    scores, _ = standardize_shares(np.sqrt(tf.normalize_rows(model.get_document_counts(np.sort(documents)))))
    return scores.T @ scores


def _name_nodes(model: tf.TopicModel, membership: tf.Array) -> list[str]:
    """Return the three words of each column of `membership` (topics x nodes) that most set it apart from the corpus."""
    candidates = np.unique(tf.rank_words(model, 30).items)
    counts = model.word_counts.take(candidates).matrix
    frequencies = counts.sum(1) / max(model.topic_totals.sum(), 1)
    names = []
    for column in membership.T:
        phi = counts @ column / max(model.topic_totals @ column, 1)
        best = np.argsort(-phi / frequencies**0.5, kind="stable")[:3]
        names.append(", ".join(model.vocabulary.take(candidates[best])).replace("_", " "))
    return [*names[:-1], "all topics"] if names else []


def _suggest_merges(model: tf.TopicModel, correlations: tf.Array) -> tuple[list[list[int]], list[str]]:
    """Return the connected sets of topics that are duplicates or occur in the same documents, and the reasons."""
    is_duplicate = np.zeros_like(correlations, bool)
    for topic, other in find_duplicate_topics(model).items():
        is_duplicate[topic, other] = True
    is_correlated = np.triu(correlations >= MIN_MERGE_CORRELATION, 1)
    if not (is_duplicate.any() or is_correlated.any()):
        return [], []
    _, components = connected_components(is_duplicate | is_correlated, directed=False)
    merges = [np.flatnonzero(components == index).tolist() for index in np.flatnonzero(np.bincount(components) > 1)]
    evidence = {"nearly the same words": is_duplicate, "nearly the same documents": is_correlated}
    return merges, [" and ".join(text for text, pairs in evidence.items() if pairs[topics].any()) for topics in merges]

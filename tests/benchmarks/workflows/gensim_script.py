"""One script under `import gensim` and under `import topicflow_gensim`, each in a new process, in CPU seconds."""

import sys
from collections.abc import Iterator

from tests.benchmarks.support import corpora, scoring
from tests.benchmarks.support.harness import Options, Row, compare_times, is_available
from tests.peers import call_in_gensim, call_in_interpreter

SLOW = True
TOPIC_COUNT = 20


def run_script(package, texts, held_out_texts, topic_count):
    """Return the seconds of each call, the topics, their words, and the bound per token of the held-out texts."""
    import time
    from importlib import import_module

    seconds = {}

    def measure(name, function):
        start_time = time.process_time()
        value = function()
        seconds[name] = time.process_time() - start_time
        return value

    gensim = measure("import", lambda: import_module(package))
    models, similarities = gensim.models, gensim.similarities
    dictionary = measure("`Dictionary`", lambda: gensim.corpora.Dictionary(texts))
    corpus = measure("`doc2bow`", lambda: [dictionary.doc2bow(text) for text in texts])
    tfidf = measure("`TfidfModel`", lambda: models.TfidfModel(corpus))
    weighted = measure("`tfidf[corpus]`", lambda: list(tfidf[corpus]))
    lda = measure(
        "`LdaModel`, 10 passes", lambda: models.LdaModel(corpus, topic_count, dictionary, passes=10, random_state=0)
    )
    for name in "c_v", "u_mass":
        scorer = models.CoherenceModel(lda, texts=texts, corpus=corpus, coherence=name, processes=1)
        measure(f"coherence `{name}`", scorer.get_coherence)
    queries, word_count = corpus[:1000], len(dictionary)
    measure("1,000 `lda[bow]`", lambda: [lda[bow] for bow in queries])
    index = measure("`MatrixSimilarity`", lambda: similarities.MatrixSimilarity(lda[corpus], num_features=topic_count))
    measure("1,000 topic queries", lambda: [index[lda[bow]].argmax() for bow in queries])
    index = measure("`SparseMatrixSimilarity`", lambda: similarities.SparseMatrixSimilarity(weighted, word_count))
    measure("1,000 TF-IDF queries", lambda: [index[tfidf[bow]].argmax() for bow in queries])
    held_out = [dictionary.doc2bow(text) for text in held_out_texts]
    bound = measure("`log_perplexity`", lambda: lda.log_perplexity(held_out, len(corpus)))
    return seconds, lda.get_topics(), [dictionary[word] for word in range(word_count)], float(bound)


def run_benchmark(options: Options) -> Iterator[Row]:
    if not is_available("gensim"):
        return
    for corpus in options.select_corpora("20newsgroups", "nips"):
        split = corpora.load_split(corpus)
        texts, held_out_texts = split.decode_words(split.train), split.decode_words(split.held_out)
        # The first run compiles the kernels if they are not cached.
        call_in_interpreter(sys.executable, run_script, "topicflow_gensim", texts[:50], texts[:1], 2)
        ours = call_in_interpreter(sys.executable, run_script, "topicflow_gensim", texts, held_out_texts, TOPIC_COUNT)
        theirs = call_in_gensim(run_script, "gensim", texts, held_out_texts, TOPIC_COUNT)
        for name, seconds in ours[0].items():
            yield compare_times(name, corpus, seconds, {"gensim": theirs[0][name]}, target=1)
        yield compare_times("whole script", corpus, sum(ours[0].values()), {"gensim": sum(theirs[0].values())}, 10)
        completion = [scoring.compute_perplexity(split.align_columns(*run[1:3]), split) for run in (ours, theirs)]
        bounds = [2 ** -run[3] for run in (ours, theirs)]
        for name, (our_value, their_value) in {"completion": completion, "2^-`log_perplexity`": bounds}.items():
            yield Row(f"held-out perplexity, {name}", corpus, our_value, {"gensim": their_value}, "", 1, True)

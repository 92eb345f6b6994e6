"""Compares the results of the same calls under both imports."""

import numpy as np
import pytest

from tests.peers import call_in_gensim


def compute_results(package, texts, directory):
    from importlib import import_module

    import numpy as np

    gensim = import_module(package)
    corpora, models, similarities, matutils = gensim.corpora, gensim.models, gensim.similarities, gensim.matutils
    dictionary, filtered = corpora.Dictionary(texts), corpora.Dictionary(texts)
    filtered.filter_extremes(no_below=3, no_above=0.4, keep_n=40, keep_tokens=["the"])
    filtered.filter_n_most_frequent(2)
    corpus = [dictionary.doc2bow(text) for text in texts]
    results = {
        "dictionary": [dictionary.token2id, dictionary.dfs, dictionary.cfs, str(dictionary), corpus],
        "filtered": [list(filtered.items()), filtered.dfs, filtered.most_common(5), filtered.doc2idx(texts[1])],
        "missing": filtered.doc2bow(texts[2], return_missing=True),
        "merge": [filtered.merge_with(dictionary)[corpus[1]], filtered.token2id, filtered.num_docs],
    }
    for scheme in None, "ltc", "Lpu", "dfb", "ann", "bfn":
        tfidf = models.TfidfModel(dictionary=dictionary, smartirs=scheme)
        results[f"tfidf {scheme}"] = list(tfidf[corpus[1:]])
    weighted = list(models.TfidfModel(corpus, pivot=2, slope=0.3)[corpus])
    results["lsi"] = [abs(weight) for _, weight in models.LsiModel(weighted, 3, dictionary)[weighted[1]]]
    for name in "OkapiBM25Model", "LuceneBM25Model", "AtireBM25Model":
        sources = {"corpus": corpus}, {"dictionary": dictionary}
        results[name] = [list(getattr(models, name)(**source, k1=1.2)[corpus[1:9]]) for source in sources]
    hashed = corpora.HashDictionary(texts, id_range=50)
    hashed.filter_extremes(no_below=3, keep_n=None)
    results["hashed"] = [hashed.doc2bow(texts[1]), hashed.token2id, hashed.dfs, hashed.dfs_debug, hashed.num_nnz]
    word_count = len(dictionary)
    for name, index in {
        "dense": similarities.MatrixSimilarity(weighted, num_features=word_count),
        "sparse": similarities.SparseMatrixSimilarity(weighted, num_features=word_count),
        "sharded": similarities.Similarity(f"{directory}/{package}", weighted, word_count, shardsize=50),
    }.items():
        results[name] = [len(index), index[weighted[1]], index[weighted[:3]], index[[]], np.array(list(index))]
        index.num_best = 3
        results[f"{name} best"] = [index[weighted[1]], index[weighted[1:3]]]
    results["by id"] = index.similarity_by_id(60)
    topics = [["river1", "river2", "money1", "the", "river7"], ["space1", "space3", "new", "york", "space9"]]
    for name in "u_mass", "c_v", "c_uci", "c_npmi":
        scorer = models.CoherenceModel(None, topics, texts, None, dictionary, coherence=name, processes=1)
        results[name] = [scorer.get_coherence(), scorer.get_coherence_per_topic(with_std=True, with_support=True)]
    for scoring, threshold, connectors in ("default", 1, ()), ("npmi", 0.2, ("of", "the")):
        bigrams = models.Phrases(texts, 2, threshold, scoring=scoring, connector_words=frozenset(connectors))
        trigrams = models.Phrases(bigrams[texts], 2, threshold, scoring=scoring)
        results[scoring] = [bigrams.vocab, trigrams.export_phrases(), list(trigrams.freeze()[bigrams[texts]])]
    sentence = "<b>Łódź's</b> 2 naïve_dogs were _running, x9y generalizations & analogies!"
    results["text"] = [
        gensim.utils.simple_preprocess(sentence, deacc=True),
        list(gensim.utils.tokenize(sentence)),
        gensim.parsing.preprocess_string(sentence),
        gensim.parsing.split_alphanum(sentence),
    ]
    results["matutils"] = [
        matutils.corpus2dense(corpus, word_count),
        list(matutils.Sparse2Corpus(matutils.corpus2csc(corpus))),
        [getattr(matutils, name)(weighted[1], weighted[4]) for name in ("cossim", "hellinger", "jaccard")],
    ]
    for name in "MmCorpus", "BleiCorpus", "UciCorpus", "SvmLightCorpus", "LowCorpus", "MalletCorpus":
        # Both runs read the file that topicflow_gensim wrote, and their own.
        getattr(corpora, name).serialize(f"{directory}/{package}.{name}", [*corpus, []], dictionary)
        results[name] = [list(getattr(corpora, name)(f"{directory}/{p}.{name}")) for p in ("topicflow_gensim", package)]
    return results


def assert_equivalent(actual, expected, location):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), location
        for key in expected:
            assert_equivalent(actual[key], expected[key], f"{location}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert (type(actual), len(actual)) == (type(expected), len(expected)), location
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_equivalent(*pair, f"{location}[{index}]")
    elif isinstance(expected, np.ndarray):
        np.testing.assert_allclose(actual, expected, atol=1e-5, err_msg=location, strict=True)
    else:
        assert actual == expected or actual == pytest.approx(expected, rel=1e-4), location


def test_results_equal_those_of_gensim(texts, tmp_path):
    actual = compute_results("topicflow_gensim", texts, str(tmp_path))
    assert_equivalent(actual, call_in_gensim(compute_results, "gensim", texts, str(tmp_path)), "results")


def query_saved_models(package, texts, directory):
    from importlib import import_module

    gensim = import_module(package)
    models, dictionary = gensim.models, gensim.corpora.Dictionary(texts)
    corpus = [dictionary.doc2bow(text) for text in texts]
    if package == "gensim":
        dictionary.save(f"{directory}/dictionary")
        lda = models.LdaModel(corpus, 3, dictionary, passes=5, alpha="auto", eta="auto", random_state=0)
        lda.iterations, lda.gamma_threshold = 200, 1e-6
        lda.save(f"{directory}/lda")
        lda.save(f"{directory}/lda.gz", sep_limit=0)
        models.TfidfModel(corpus).save(f"{directory}/tfidf")
        models.LsiModel(corpus, 3, dictionary).save(f"{directory}/lsi", sep_limit=0)
        gensim.similarities.MatrixSimilarity(corpus).save(f"{directory}/index", sep_limit=0)
        models.Phrases(texts, threshold=1).freeze().save(f"{directory}/phrases")
    lda = models.LdaModel.load(f"{directory}/lda", mmap="r")
    return {
        "dictionary": gensim.corpora.Dictionary.load(f"{directory}/dictionary").doc2bow(texts[1]),
        "topics": [lda.print_topics(), lda.get_topics(), lda.get_topic_terms(1), lda.get_term_topics("river1")],
        "compressed": models.LdaModel.load(f"{directory}/lda.gz").show_topics(formatted=False),
        "documents": [list(lda[corpus]), lda.get_document_topics(corpus[1], per_word_topics=True)],
        "bound": [lda.log_perplexity(corpus), lda.log_perplexity(corpus[:9], 100), lda.bound(corpus)],
        "top topics": lda.top_topics(corpus, topn=5),
        "diff": [lda.diff(lda, "hellinger")[0], lda.diff(lda, "hellinger")[1].shape],
        "tfidf": models.TfidfModel.load(f"{directory}/tfidf")[corpus[1]],
        "lsi": models.LsiModel.load(f"{directory}/lsi")[corpus[1]],
        "index": gensim.similarities.MatrixSimilarity.load(f"{directory}/index")[corpus[1]],
        "phrases": models.phrases.FrozenPhrases.load(f"{directory}/phrases")[texts[1]],
    }


def test_models_saved_by_gensim_give_its_results(texts, tmp_path):
    expected = call_in_gensim(query_saved_models, "gensim", texts, str(tmp_path))
    assert_equivalent(query_saved_models("topicflow_gensim", texts, str(tmp_path)), expected, "results")

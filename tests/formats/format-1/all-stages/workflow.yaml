# Edit this, and run it with `topicflow run`. `topicflow stages NAME` lists a stage's options.
version: 1
seed: 0
steps:
  docs:
    use: read
    path: ../news.csv
    text: text
    id: id
  tokens:
    use: tokenize
    stop_words: ../stop.txt
  stems:
    use: stem
  phrases:
    use: phrases
  bow:
    use: bag-of-words
  weights:
    use: tf-idf
  counts:
    use: write-counts
  choice:
    use: select-topics
    topics:
    - 2
    - 3
    seeds: 1
  latent:
    use: lsi
    topics: 3
  aspects:
    use: plsi
    topics: 3
  process:
    use: hdp
    max_topics: 6
  online:
    use: lda-variational
    topics: 3
  model:
    use: lda-gibbs
    topics: 3
  similar:
    use: similarity
    inputs:
      corpus: docs
      model: model
  search:
    use: search-index
    inputs:
      corpus: docs
      model: model
  nearest:
    use: neighbours
    k: 2
  found:
    use: search-queries
    queries: ../queries.txt
    k: 2
  judged:
    use: evaluate-search
    queries: ../queries.txt
    qrels: ../qrels.txt
    depth: 10
  scores:
    use: evaluate
    inputs:
      model: model
      bow: bow
      tokens: phrases
  trends:
    use: trends
    inputs:
      model: model
      corpus: docs
    by:
    - theme
  sure:
    use: credible-intervals
    inputs:
      model: model
      bow: bow
    samples: 20
  likely:
    use: probability
    inputs:
      model: model
      corpus: docs
  report:
    use: report
    inputs:
      model: model

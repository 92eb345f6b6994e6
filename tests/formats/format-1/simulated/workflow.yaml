# Edit this, and run it with `topicflow run`. `topicflow stages NAME` lists a stage's options.
version: 1
seed: 0
steps:
  docs:
    use: simulate
    documents: 30
    length: 20.0
    alpha: 0.3
    topics:
      river:
        bank: 3.0
        river: 3.0
        stream: 2.0
        boat: 2.0
      money:
        bank: 3.0
        money: 3.0
        loan: 2.0
        credit: 2.0
  tokens:
    use: tokenize
    language: en
  bow:
    use: bag-of-words
    max_share: 1.0
  model:
    use: lda-gibbs
    topics: 2
  intervals:
    use: credible-intervals
    samples: 20
  found:
    use: recovery
  similar:
    use: similarity
  search:
    use: search-index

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
  lemmas:
    use: lemmatize
  bow:
    use: bag-of-words
  model:
    use: lda-variational
    topics: 3
    seeds:
      Waterways:
      - river
      - boat
  continued:
    use: lda-continue
  space:
    use: term-space
  copies:
    use: near-duplicates
  similar:
    use: similarity
  search:
    use: search-index
  terms:
    use: search-terms

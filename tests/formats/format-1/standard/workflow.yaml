# Edit this, and run it with `topicflow run`. `topicflow stages NAME` lists a stage's options.
version: 1
seed: 0
steps:
  docs:
    use: read
    path: ../news.csv
    text:
    - title
    - text
    id: id
  tokens:
    use: tokenize
  bow:
    use: bag-of-words
  model:
    use: lda-gibbs
    topics: 3
  similar:
    use: similarity
  search:
    use: search-index
  report:
    use: report

# Run this with `topicflow run workflow.yaml`. A step reruns only when its input, options or code change.
# `topicflow stages` lists the stages, and `topicflow stages NAME` gives one stage's options.
version: 1
seed: 0  # the same seed gives the same result
steps:
  docs:
    use: read
    path: documents.csv  # a file, directory or glob, relative to this file
    # text: [title, body]  # the column or columns of text, if that is ambiguous
    # id: url              # a column that names each document
  tokens:
    use: tokenize  # cleans the text, detects its language and drops its function words
  # phrases: {use: phrases}  # joins pairs such as "interest rates"
  bow:
    use: bag-of-words  # counts the words, without the rarest and the most common
  model:
    use: lda-gibbs  # or lda-variational
    topics: 20      # or auto
  # scores: {use: evaluate}  # held-out perplexity and coherence
  similar:
    use: similarity  # for `topicflow similar`
  search:
    use: search-index  # for `topicflow search`
  report:
    use: report  # writes report.html

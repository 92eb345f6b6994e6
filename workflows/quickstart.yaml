# What is Python's standard library about? This models its docstrings, so it needs no download.
version: 1
seed: 0
plugins: [quickstart/docstrings.py]
steps:
  docs:    {use: stdlib-docstrings}
  tokens:  {use: tokenize, language: en}
  bow:     {use: bag-of-words}
  model:   {use: lda-gibbs, topics: 20}
  similar: {use: similarity}
  search:  {use: search-index}
  found:   {use: search-queries, queries: quickstart/queries.txt, k: 3}
  report:  {use: report, title: The Python standard library}

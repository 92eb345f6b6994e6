# Too many topics: the corpus has 8. Beyond that, plain pLSI's held-out perplexity rises steeply, and LDA's stays flat.
version: 1
seed: 0
steps:
  docs: {use: simulate, topics: 8, documents: 500, length: 60, words: 600}
  bow:  {use: simulated-counts}
  lda:  &curve {use: select-topics, topics: [2, 4, 8, 16, 32, 64], seeds: 1, held_out: 0.2}
  plsi: {<<: *curve, trainer: plsi, settings: {tempering: 1}}
  tempered-plsi: {<<: *curve, trainer: plsi}

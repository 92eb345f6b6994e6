# What does alpha do to documents? The same three topics, mixed under five priors.
# Each step's STEP_documents.csv has the texts and their true shares.
version: 1
seed: 0
steps:
  alpha-0_01: &corpus
    use: simulate
    alpha: 0.01
    documents: 300
    length: 12
    topics:
      river:  [river, stream, boat, fish]
      money:  [money, loan, credit, tax]
      garden: [garden, rose, soil, seed]
  alpha-0_1: {<<: *corpus, alpha: 0.1}
  alpha-1:   {<<: *corpus, alpha: 1}
  alpha-10:  {<<: *corpus, alpha: 10}
  alpha-100: {<<: *corpus, alpha: 100}

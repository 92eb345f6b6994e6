# One word, two meanings. Both true topics contain "bank"; the model assigns each occurrence by its context.
# Afterwards, try: topicflow infer bank-topics "a boat on the bank" "a loan from the bank"
version: 1
seed: 0
steps:
  docs:
    use: simulate
    documents: 200
    length: 20
    alpha: 0.3
    topics:
      river: {bank: 3, river: 3, stream: 2, boat: 2, water: 2}
      money: {bank: 3, money: 3, loan: 2, credit: 2, interest: 2}
  tokens: {use: tokenize, language: en}
  bow:    {use: bag-of-words, max_share: 1}
  model:  {use: lda-gibbs, topics: 2}
  found:  {use: recovery}
  likely: {use: probability, texts: [river bank boat, money bank loan, river bank loan, river bank canoe]}

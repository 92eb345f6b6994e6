# Name a topic by typing between the quotes after `name:`. With no name here, it has an automatic one.
# Leave `words`: they keep the name on its topic when the model is retrained and the numbers change.
- topic: 0
  name: ""
  words: "water, river, boat, fish"
- topic: 1
  name: ""
  words: "money, tax, profit, interest, price, bank, savings, credit, market, loan"
- topic: 2
  name: ""
  words: "current, root, bloom, hedge, stream, flower, bridge, compost, seed, shore, flood, garden, leaf, soil, rose, bank"

# Name a topic by typing between the quotes after `name:`. With no name here, it has an automatic one.
# Leave `words`: they keep the name on its topic when the model is retrained and the numbers change.
- topic: 0
  name: "First"
  words: "money, credit, tax, savings, price, profit, interest, loan, market, bank"
- topic: 1
  name: ""
  words: "fish, current, bridge, water, boat, stream, flood, river, shore, bank"
- topic: 2
  name: ""
  words: "root, flower, hedge, seed, bloom, compost, garden, leaf, soil, rose"

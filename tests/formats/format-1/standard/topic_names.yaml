# Name a topic by typing between the quotes after `name:`. With no name here, it has an automatic one.
# Leave `words`: they keep the name on its topic when the model is retrained and the numbers change.
- topic: 0
  name: ""
  words: "money, tax, interest, profit, price, loan, market, savings, credit, bank"
- topic: 1
  name: ""
  words: "root, bloom, flower, hedge, seed, compost, soil, leaf, garden, rose"
- topic: 2
  name: "Waterways"
  words: "river, fish, water, boat, current, bridge, stream, shore, flood"

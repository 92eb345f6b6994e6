# Name a topic by typing between the quotes after `name:`. With no name here, it has an automatic one.
# Leave `words`: they keep the name on its topic when the model is retrained and the numbers change.
- topic: 0
  name: ""
  words: "root, bloom, flower, seed, compost, garden, leaf, soil"
- topic: 1
  name: ""
  words: "tax, money, price, profit, interest, loan, market, savings, bank, credit"
- topic: 2
  name: "Waterways"
  words: "current, river, stream, bridge, boat, shore, water, fish, flood, bank"

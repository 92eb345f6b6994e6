# Name a topic by typing between the quotes after `name:`. With no name here, it has an automatic one.
# Leave `words`: they keep the name on its topic when the model is retrained and the numbers change.
- topic: 0
  name: ""
  words: "river, stream, boat"
- topic: 1
  name: ""
  words: "money, credit, loan, bank"

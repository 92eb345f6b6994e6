# A posterior narrows with evidence: 4 white balls of 10 drawn, 40 of 100, and 400 of 1,000.
# An urn is LDA with one topic and two words. With beta 1, 40 of 100 give the share of white the posterior Beta(41, 61).
version: 1
seed: 0
steps:
  draws-10:    {use: read-counts, path: urn/10.lda-c, vocabulary: urn/colours.txt}
  urn-10:      &urn {use: lda-gibbs, topics: 1, alpha: 1, beta: 1, sweeps: 1}
  belief-10:   &belief {use: credible-intervals, level: 0.95, samples: 1000, spacing: 1}

  draws-100:   {use: read-counts, path: urn/100.lda-c, vocabulary: urn/colours.txt}
  urn-100:     {<<: *urn, inputs: {bow: draws-100}}
  belief-100:  {<<: *belief, inputs: {model: urn-100, bow: draws-100}}

  draws-1000:  {use: read-counts, path: urn/1000.lda-c, vocabulary: urn/colours.txt}
  urn-1000:    {<<: *urn, inputs: {bow: draws-1000}}
  belief-1000: {<<: *belief, inputs: {model: urn-1000, bow: draws-1000}}

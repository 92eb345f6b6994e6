# All the models on one corpus of 12 known topics. Each is scored against the ground truth; hdp infers the topic count.
version: 1
seed: 0
steps:
  docs: {use: simulate, topics: 12, documents: 1500, length: 50, words: 2000, zipf: 0.7}
  bow:  {use: simulated-counts}

  lsi:         {use: lsi, topics: 12}
  plsi:        {use: plsi, topics: 12}
  gibbs:       {use: lda-gibbs, topics: 12}
  variational: {use: lda-variational, topics: 12}
  hdp:         {use: hdp}

  lsi-truth:         {use: recovery, inputs: {model: lsi}}
  plsi-truth:        {use: recovery, inputs: {model: plsi}}
  gibbs-truth:       {use: recovery, inputs: {model: gibbs}}
  variational-truth: {use: recovery, inputs: {model: variational}}
  hdp-truth:         {use: recovery, inputs: {model: hdp}}

  plsi-scores:        {use: evaluate, inputs: {model: plsi}}
  gibbs-scores:       {use: evaluate, inputs: {model: gibbs}}
  variational-scores: {use: evaluate, inputs: {model: variational}}
  hdp-scores:         {use: evaluate, inputs: {model: hdp}}

"""The sample data that examples for gensim import."""

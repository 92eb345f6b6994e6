"""Saving without pickle, and loading of gensim's pickles without running their code."""

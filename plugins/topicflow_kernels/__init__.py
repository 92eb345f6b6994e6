"""Numerical routines that the plugins share. Every submodule is public.

`inference`, `priors`, `seed_words`, `tfidf`, `topic_merging` and `validation` do not load Numba. Import the other
submodules lazily from any module that is loaded with a plugin.
"""

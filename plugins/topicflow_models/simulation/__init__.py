"""Simulated corpora with known topics, and the scoring of models against them."""

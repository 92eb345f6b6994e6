"""Credible intervals for the parameters of a topic model."""

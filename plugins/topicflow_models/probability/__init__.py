"""The marginal probability of documents under a topic model."""

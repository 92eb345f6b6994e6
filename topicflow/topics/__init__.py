"""Describing a model's topics. Counts are read shard by shard, so no array here is topics x vocabulary."""

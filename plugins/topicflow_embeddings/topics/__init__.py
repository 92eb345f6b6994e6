"""The `embedding-topics` trainer. docs/embeddings.md describes the method."""

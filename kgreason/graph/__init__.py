"""The graph store and its readers, grounding, retrieval, relevance and batching."""

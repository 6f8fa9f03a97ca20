"""Backbones, the edge selector, and the reasoner that joins them."""

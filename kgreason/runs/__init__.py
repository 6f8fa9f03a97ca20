"""Recipes, checkpoint metadata and summaries. Nothing here imports torch."""

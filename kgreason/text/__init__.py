"""Hugging Face encoders, packing, adapters and cached vectors."""

"""Graph encoders, one per file."""

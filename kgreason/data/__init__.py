"""Questions from any file, named benchmarks and their downloads, dictionaries."""

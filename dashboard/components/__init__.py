"""The parts that pages are made of. They draw what kgreason returns, and compute nothing."""

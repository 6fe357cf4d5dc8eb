"""The real programs, and made-up mail, that tests and benchmarks share."""

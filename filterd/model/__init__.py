"""Naive Bayes over excerpts. No I/O."""

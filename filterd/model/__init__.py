"""Naive Bayes, with no I/O.

`Multinomial`, `Bernoulli` and `Gaussian` are the textbook models, for any data. The daemon's model is in the modules:
`tokens` and `features` say what it sees of an excerpt, `counts` holds what it has learned and gives the evidence,
`calibration` makes that a probability and a score, and `explain` divides it among the words.
"""

from filterd.model.bayes import Bernoulli, Gaussian, Multinomial

__all__ = ["Bernoulli", "Gaussian", "Multinomial"]

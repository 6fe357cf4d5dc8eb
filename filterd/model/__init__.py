"""Naive Bayes. It does no I/O, and uses only `mail` and `values`.

`Multinomial`, `Bernoulli` and `Gaussian` are the textbook models, for any data. The daemon's model is in the modules:
`tokens`, `origin` and `features` say what it sees of an excerpt, a `table` counts that, and `counts` is all that the
processes share. `fit` chooses the weights, `calibration` the threshold, and `explain` divides evidence among the words.
"""

from filterd.model.bayes import Bernoulli, Gaussian, Multinomial

__all__ = ["Bernoulli", "Gaussian", "Multinomial"]

"""Requests to the learner: their types, and the socket that carries them."""

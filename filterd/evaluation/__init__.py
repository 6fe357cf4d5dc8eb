"""Measure a model on labelled mail, as the TREC Spam Track did: in order of arrival, score first and then learn.

Every run starts from an empty model of its own. It may use the learner, but never the live state folder.
"""

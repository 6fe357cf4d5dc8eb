"""The protocols by which mail and reports reach filterd, and no decisions.

A door tells `worker.core` what it knows, carries out the Decision and reports the message's fate. It may use the layers
below it, but not the scorer, the lists, the model, the ledger, the history or another door.

A door's entry point is an asynchronous context manager: `serve(core, listener)`, or `serve(core)` if it listens on no
socket. Leaving that stops accepting, finishes the work under way, and closes the rest.
"""

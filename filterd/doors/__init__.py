"""The protocols by which mail and reports reach filterd. No door imports another, or the model, or the store.

Each has one entry point, an asynchronous context manager: `serve(core, listener)`, or `serve(core)` if it listens on
no socket. Leaving it stops accepting, finishes the work under way, and closes the rest.
"""

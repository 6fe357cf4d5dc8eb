"""A spam filter daemon. docs/architecture.md follows one message and one report through the code."""

__version__ = "0.1.0"

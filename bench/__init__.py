"""Measurements. Run each from the top of the checkout, as `.venv/bin/python -m bench.NAME --help`."""

"""The checks of `filterd doctor`, a module for each part of a site. `cli/doctor.py` lists them.

A check is a function from the settings to findings. It changes nothing, works while the daemon is stopped, and connects
only to addresses in the settings. It may use the doors and every layer below them.
"""

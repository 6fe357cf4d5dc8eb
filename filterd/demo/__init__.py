"""What `filterd demo` is made of: made-up mail, a small mail server, and a throw-away site that runs the daemon.

It drives filterd from outside, by commands and SMTP as a user would, and imports only the settings and the errors.
"""

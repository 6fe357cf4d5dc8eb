"""What `filterd demo` is made of: made-up mail, a small mail server, and a throw-away site that runs the daemon."""

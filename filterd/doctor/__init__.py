"""The checks of `filterd doctor`. Each yields findings, changes nothing and works while the daemon is stopped."""

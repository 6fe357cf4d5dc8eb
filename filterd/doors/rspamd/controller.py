"""The same door at a second address, since Rspamd scans on one port and learns on another."""

from filterd.doors.rspamd import serve

__all__ = ["serve"]

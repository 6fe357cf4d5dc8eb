"""Telling systemd how the service is doing, as sd_notify(3) describes. Without systemd this does nothing."""

import contextlib
import os
import socket


def notify(state: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(state.encode(), f"\0{path[1:]}" if path.startswith("@") else path)

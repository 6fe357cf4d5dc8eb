"""The listening sockets. The supervisor holds them, so a client waits, unrefused, while a process is replaced."""

import errno
import os
import socket
from pathlib import Path

from filterd.config.types import Address
from filterd.control.wire import socket_address
from filterd.errors import FilterdError


def for_door(door: str, address: Address) -> socket.socket:
    try:
        if address.path:
            return _unix(address.path, 0o666)  # open to this host, as loopback is; its folder can narrow that
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        place = address.host, address.port
        return socket.create_server(place, family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=address.host == "::")
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
        raise FilterdError(f"{door}.listen: cannot listen on {address}: {cause}") from None


def for_learner(state: Path) -> socket.socket:
    with socket_address(state) as name:
        return _unix(name, 0o600)


def _unix(path: str, mode: int) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as probe:
        if Path(path).is_socket() and probe.connect_ex(path) == errno.ECONNREFUSED:  # left by an earlier run
            Path(path).unlink()
    listener = socket.create_server(path, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    Path(path).chmod(mode)
    return listener

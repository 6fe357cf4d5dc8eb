"""filterd serve: run the daemon in the foreground, logging to standard error."""

import argparse

from filterd.config.load import locate
from filterd.daemon.supervisor import serve


def run(args: argparse.Namespace) -> None:
    serve(locate(args.config))

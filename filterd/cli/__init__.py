"""The command line. Each command is a module with `run(args)` and, if it takes any, `arguments(parser)`.

A command parses, calls and prints, may return an exit status, and may use any package. To add one, name it in COMMANDS.
Only the command that is called is imported, since Dovecot runs `filterd report` for each message that a user moves.
"""

import argparse
import gc
import importlib
import io
import os
import sys
from pathlib import Path

from filterd import __version__
from filterd.errors import FilterdError, Unavailable

COMMANDS = {
    "demo": "try filterd on made-up mail, with no set-up",
    "serve": "run the daemon",
    "learn": "import mailboxes of ham and spam",
    "report": "report one message as spam or ham, or forget it",
    "check": "print the verdicts of messages",
    "explain": "show what decided a verdict",
    "reports": "list reports, or take them back",
    "choices": "list whom a person has junked or rescued, or forget that",
    "eval": "measure accuracy on labelled mail, without touching the live model",
    "compare": "show where filterd and the filter in charge disagree, and who was right",
    "convert": "print SpamAssassin's or Rspamd's lists as settings",
    "status": "show what the model has learned and still needs",
    "doctor": "check the set-up, and say what to mend",
    "rebuild": "weigh all reports again, in shuffled order",
    "backup": "copy the reports to a file",
    "restore": "replace the reports with those of a backup",
    "erase": "remove one person's mail from everything that filterd keeps",
}
WITHOUT_RESULTS = ("demo", "serve")


def main(argv: list[str] | None = None) -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy's idle threads cost CPU, and do not survive a fork
    try:
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `filterd check ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 141
    except FilterdError as error:
        print(f"filterd: {error}", file=sys.stderr)
        return os.EX_TEMPFAIL if isinstance(error, Unavailable) else 1
    except OSError as error:
        print(f"filterd: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}", file=sys.stderr)
        return 1


def _dispatch(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("filterd", description="A spam filter that learns the moment a user reports.")
    parser.add_argument("--version", action="version", version=f"filterd {__version__}")
    parser.add_argument("--config", metavar="FILE", help="the settings; default: /etc/filterd/filterd.yaml")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    parsers = {
        name: commands.add_parser(name, help=summary, description=summary, add_help=False)
        for name, summary in COMMANDS.items()
    }
    chosen, rest = parser.parse_known_args(argv)
    gc.disable()  # collecting what imports make, now and at exit, would take a seventh of `filterd report`
    module, command = importlib.import_module(f"filterd.cli.{chosen.command}"), parsers[chosen.command]
    gc.freeze()
    gc.enable()
    command.add_argument("-h", "--help", action="help", help="show this help")
    command.add_argument("--config", type=Path, metavar="FILE", default=chosen.config, help="the settings")
    if chosen.command not in WITHOUT_RESULTS:
        command.add_argument("--json", action="store_true", help="print the result as JSON")
    if hasattr(module, "arguments"):
        module.arguments(command)
    args = command.parse_intermixed_args(rest)
    if isinstance(sys.stdout, io.TextIOWrapper):  # mail has characters that a locale may lack; JSON is UTF-8 anyway
        encoding, is_live = "utf-8" if vars(args).get("json") else None, chosen.command in WITHOUT_RESULTS
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace", line_buffering=is_live or None)
    return module.run(args) or 0

"""filterd convert: print SpamAssassin's and Rspamd's lists as filterd's settings."""

import argparse
import sys
from pathlib import Path

import yaml

from filterd.cli.common import counted, printable, show
from filterd.conversion import Converted, rspamd, spamassassin
from filterd.errors import FilterdError


def arguments(parser: argparse.ArgumentParser) -> None:
    for option, meaning in {
        "--spamassassin": "local.cf, user_prefs or another file of SpamAssassin's settings",
        "--rspamd": "Rspamd's multimap.conf or whitelist.conf; the maps that it names are read too",
        "--allow": "a map of senders, domains or networks to allow, one a line",
        "--block": "such a map to block",
    }.items():
        parser.add_argument(option, nargs="+", action="extend", default=[], type=Path, metavar="FILE", help=meaning)


def run(args: argparse.Namespace) -> None:
    if not (args.spamassassin or args.rspamd or args.allow or args.block):
        raise FilterdError("name the files with --spamassassin, --rspamd, --allow or --block")
    converted = Converted()
    spamassassin.convert(args.spamassassin, converted)
    for path in args.rspamd:
        rspamd.convert(path, converted)
    for path in args.allow:
        rspamd.convert_map(path, rspamd.Rule("allow"), converted)
    for path in args.block:
        rspamd.convert_map(path, rspamd.Rule("block"), converted)
    for line, cause in converted.left_out:
        print(printable(f"{line.file}:{line.number}: {line.text[:200]}: {cause[:300]}"), file=sys.stderr)
    if not (lists := converted.lists()):
        raise FilterdError("found no entry that can be carried over; the files must be UTF-8 text")
    left_out = [
        line._asdict() | {"text": printable(line.text), "cause": printable(cause)} for line, cause in converted.left_out
    ]
    show(args, {"lists": lists, "left_out": left_out}, yaml.safe_dump({"lists": lists}).rstrip())
    total = sum(map(len, converted.entries.values()))
    print(f"Carried over {total:,}, and left out {counted(len(left_out), 'item')}.", file=sys.stderr)

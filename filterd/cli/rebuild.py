"""filterd rebuild: weigh all reports again, as if they had come in one shuffled import."""

import argparse

from filterd.cli.common import counted, learner_of, settings_of, show
from filterd.control.requests import Rebuild


def run(args: argparse.Namespace) -> None:
    with learner_of(settings_of(args), makes_folder=False) as learner:
        reports = learner.ask(Rebuild())
    show(args, {"reports": reports}, f"Weighed {counted(reports, 'report')} again.")

"""filterd demo: the real daemon learns a new kind of spam from one report. Each verdict shown is a delivered file's."""

import argparse
import contextlib
import email.policy
import queue
import shlex
import shutil
import signal
import smtplib
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import NoReturn

import yaml

from filterd.cli.common import printable
from filterd.config.load import load
from filterd.demo.samples import RECIPIENT, Samples
from filterd.demo.site import HOST, Site, running
from filterd.doors.http.review.session import LIFE, Signer
from filterd.store.state import ADMIN_TOKEN
from filterd.values import LABELS
from filterd.worker.auth import Auth

TRAINING_SIZE = 100  # messages of each class
USED_SETTINGS = ("action", "thresholds", "lists", "learning")  # these shape verdicts, and name no file, port or server
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        f"The demo reads no settings unless --config is given, and then only these: {', '.join(USED_SETTINGS)}. "
        "Its state and its mail are in a temporary folder, which is deleted when it stops."
    )


def run(args: argparse.Namespace) -> None:
    settings = _used_settings(args.config) if args.config else {}
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    with contextlib.suppress(KeyboardInterrupt), running(settings) as site:
        samples = Samples()
        print(f"filterd is running, with made-up mail, in {site.folder}")
        print(f"  mail -> filterd ({HOST}:{site.smtp_port}) -> mail server ({HOST}:{site.relay_port}) -> Maildir")
        if args.config:
            print(f"  Settings taken from {args.config}: {', '.join(settings) or 'none'}.")
        _teach(site, samples)
        reported = _show(site, samples)
        _suggest(site, samples, reported)
        _watch(site)


def _used_settings(path: Path) -> dict[str, object]:
    load(path)  # says what is wrong with the file, if anything
    return {key: value for key, value in (yaml.safe_load(path.read_bytes()) or {}).items() if key in USED_SETTINGS}


def _stop(*_: object) -> NoReturn:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the cleaning short
    raise KeyboardInterrupt


def _teach(site: Site, samples: Samples) -> None:
    print(f"\n1. It learns from {TRAINING_SIZE} good messages and {TRAINING_SIZE} spam, and then sorts new mail.")
    for label in LABELS:
        (site.folder / label).mkdir()
        for number in range(TRAINING_SIZE):
            (site.folder / label / f"{number}.eml").write_bytes(samples.next(label))
    site.run("learn", "--ham", site.folder / "ham", "--spam", site.folder / "spam")
    for group in ("ham", "spam", "ham", "ham", "spam"):
        _send(site, samples.next(group))


def _show(site: Site, samples: Samples) -> Path | None:
    print("\n2. A new kind of spam comes, unlike any that it has seen.")
    if delivered := _send(site, samples.next("campaign")):
        print("\n3. Its reader reports the delivered file.")
        print(f"     filterd report spam {delivered.relative_to(site.folder)}")
        site.run("report", "spam", delivered)
    print("\n4. The next of that kind comes, reworded and from another address. So does good mail.")
    for group in ("campaign", "ham", "ham"):
        _send(site, samples.next(group))
    return delivered


def _suggest(site: Site, samples: Samples, reported: Path | None) -> None:
    sample = site.folder / "next.eml"
    sample.write_bytes(samples.next("campaign"))
    ideas = {"See what decides the verdict on a third of that kind": site.command("explain", sample)}
    if shutil.which("curl"):
        envelope = f"--mail-from sender@example.com --mail-rcpt {RECIPIENT}"
        ideas["Send it, or a message of your own, to any address at example.org"] = (
            f"curl -sS smtp://{HOST}:{site.smtp_port} {envelope} --crlf -T {shlex.quote(str(sample))}"
        )
    if reported:
        ideas["Take the report back"] = site.command("report", "forget", reported)
    ideas["Score a message without sending it"] = site.command("check", sample)
    ideas["See what the model has learned"] = site.command("status")
    print("\nTry next, in another terminal:")
    for idea, command in ideas.items():
        print(f"  # {idea}\n  {command}")
    web = f"http://{HOST}:{site.http_port}"
    print(f"\nReview page: {web}/login?ticket={Signer(Auth(site.state).admin).issue('ticket')}")
    print(f"  The link logs in for the next {LIFE['ticket'] // 60} minutes. After that, use {site.state / ADMIN_TOKEN}")
    print(f"Metrics:     {web}/metrics\nLog:         {site.log}\nMaildir:     {site.maildir.folder}")
    print("\nMail that you send appears below. Ctrl-C stops the demo and deletes its folder.")


def _watch(site: Site) -> NoReturn:
    while True:
        with contextlib.suppress(queue.Empty):
            _describe(site.maildir.delivered.get(timeout=0.5))
        site.check_daemon()


def _send(site: Site, message: bytes) -> Path | None:
    """The delivered file, unless the message is refused, as it may be with `action: reject`."""
    try:
        site.send(message)
    except smtplib.SMTPDataError as error:
        print(f"     refused with {error.smtp_code}   {BytesHeaderParser().parsebytes(message)['Subject']}")
        return None
    _describe(delivered := site.maildir.delivered.get())
    return delivered


def _describe(delivered: Path) -> None:
    fields = BytesHeaderParser(policy=email.policy.default).parsebytes(delivered.read_bytes())
    verdict = fields.get("X-Filterd", "unfiltered").partition(";")[0]
    score = "".join(word for word in fields.get("X-Spam-Status", "").split() if word.startswith("score="))
    print(printable(f"     {verdict:7} {score:11} {fields.get('Subject', '')[:80]}"))

"""Whether Dovecot runs filterd's Sieve rules, and still runs the site's own.

Users see no error when a rule is skipped or a report goes astray, since the delivery or the move succeeds.
"""

import grp
import os
import re
import shutil
import socket
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from filterd.config import Settings
from filterd.doctor.findings import Fault, Findings, ok, problem, warning

FOLDER = Path("/etc/dovecot/filterd")
REINSTALL = "Run config/dovecot/install in filterd's checkout, and restart Dovecot."
SCRIPTS = ("file-spam.sieve", "report-spam.sieve", "report-ham.sieve")
DEFAULT_EXTENSIONS = {"copy", "environment", "fileinto", "mailbox", "variables"}  # of those that the scripts need
NOBODY = 65534
TRANSPORTS = ("mailbox_transport", "virtual_transport")
# What each protocol must have, as the name of a setting and a word of its value.
DELIVERY = [("mail_plugins", "sieve"), (r"sieve_after\d*|sieve_script.*/path", "file-spam.sieve")]
NEEDS = {
    "lmtp": DELIVERY,
    "lda": DELIVERY,
    "imap": [
        ("mail_plugins", "imap_sieve"),
        ("sieve_plugins", "sieve_imapsieve"),
        ("sieve_plugins", "sieve_extprograms"),
        (".*sieve.*", "report-spam.sieve"),
        (".*sieve.*", "report-ham.sieve"),
    ],
}

Values = defaultdict[str, set[str]]  # the words of each setting, by a path such as "service imap/extra_groups"


def check(_: Settings) -> Findings:
    if not any((FOLDER / name).exists() for name in ("dovecot.conf", *SCRIPTS)):
        return
    if os.geteuid():
        yield warning("Dovecot's settings were not checked", "Run this as root.")
        return
    config = FOLDER.parent / "dovecot.conf"
    current, sites = _doveconf(config), _without_filterd()
    problems = [*_check_logins(current), *_check_reporting(_values(current, "imap")), *_check_servers(config)]
    for protocol in NEEDS:
        problems += _check_rules(_values(current, protocol), protocol)
        problems += _check_displaced(_values(sites, protocol), _values(current, protocol))
    for script in SCRIPTS:
        if error := _failure("sievec", "-c", config, "-d", FOLDER / script, "-"):
            problems.append(problem(f"{script} does not compile: {error}", REINSTALL))
    yield from dict.fromkeys(problems) or [ok("Dovecot has filterd's Sieve rules, and the site's own")]


def _check_logins(config: str) -> Findings:
    if "dovecot_config_version" in config and (old := re.search(r"auth_username_format = %\w+", config)):
        advice = "If it is in 95-system-users.conf, install config/dovecot/system-users-2.4.conf in its place."
        yield problem(f"Dovecot 2.4 finds no user with `{old[0]}`, which is written for 2.3", advice)


def _check_rules(values: Values, protocol: str) -> Findings:
    for pattern, word in NEEDS[protocol]:
        wanted = {word, f"{FOLDER}/{word}", f"file:{FOLDER}/{word}"}
        if not any(re.fullmatch(pattern, name) and wanted & values[name] and _is_read(name, values) for name in values):
            yield problem(f"Dovecot's {protocol} lacks {word}, or runs it out of turn", REINSTALL)


def _is_read(name: str, values: Values) -> bool:
    """Dovecot 2.3 reads numbered rules up to the first gap, and 2.4 runs a script when its type says."""
    if match := re.fullmatch(r"imapsieve_mailbox(\d+)_\w+", name):
        return all(values.get(f"imapsieve_mailbox{n}_name") for n in range(1, int(match[1]) + 1))
    if match := re.fullmatch(r"sieve_after(\d+)", name):
        return all(values.get(f"sieve_after{n if n > 1 else ''}") for n in range(1, int(match[1])))
    return not name.endswith("/path") or values.get(name.removesuffix("path") + "type") == {"after"}


def _check_displaced(sites: Values, current: Values) -> Findings:
    for name, words in sites.items():
        if re.search("sieve|mail_plugins|extra_groups", name) and (lost := words - current[name]):
            yield problem(f"filterd's settings displace your `{name} = {' '.join(sorted(lost))}`", REINSTALL)
    users = sites["sieve_extensions"] or DEFAULT_EXTENSIONS
    for name in users & (current["sieve_global_extensions"] - sites["sieve_global_extensions"]):
        yield problem(f"filterd's settings take the extension {name} away from users' scripts", REINSTALL)


def _check_reporting(imap: Values) -> Findings:
    """With the rights of a mail user's IMAP session."""
    groups = [each.gr_gid for each in grp.getgrall() if each.gr_name in imap["service imap/extra_groups"]]
    session = {"user": NOBODY, "group": NOBODY, "extra_groups": groups, "env": {}}
    program = Path(min(imap["sieve_pipe_bin_dir"], default=FOLDER), "filterd-report")
    if not imap["sieve_pipe_bin_dir"] or not program.exists():
        yield problem("Dovecot's sieve_pipe_bin_dir has no filterd-report", REINSTALL)
    elif error := _failure(FOLDER / program.name, "--help", **session):
        yield problem(f"mail users cannot run {program}: {error}", "Let every user run it, and the filterd in it.")
    for name in ("report-token", "report.yaml", *SCRIPTS):
        if _failure("test", "-r", FOLDER / name, **session):
            yield problem(f"IMAP sessions cannot read {FOLDER / name}", REINSTALL)


def _check_servers(config: Path) -> Findings:
    if error := _failure("doveadm", "-c", config, "service", "status"):
        yield problem(f"Dovecot does not answer: {error}", "Start it, and see `journalctl -u dovecot`.")
    elif shutil.which("postconf"):
        queue, _, transports = _run("postconf", "-xh", "queue_directory", *TRANSPORTS).stdout.partition("\n")
        for name in re.findall(r"lmtp:unix:(\S*dovecot\S*)", transports):
            with socket.socket(socket.AF_UNIX) as client:
                if client.connect_ex(str(Path(queue, name))):
                    yield problem(f"Postfix delivers to {name}, where Dovecot does not listen", "See docs/dovecot.md.")


def _without_filterd() -> str:
    """The site's own settings. Includes are relative, so they are read from a folder of links that lacks filterd's."""
    with tempfile.TemporaryDirectory() as links:
        for entry in set(FOLDER.parent.iterdir()) - {FOLDER}:
            Path(links, entry.name).symlink_to(entry)
        return _doveconf(Path(links, "dovecot.conf"))


def _doveconf(config: Path) -> str:
    done = _run("doveconf", "-c", config, "-n")
    if done.returncode:
        raise Fault(f"Dovecot cannot read its settings: {done.stderr.strip()}", f"Mend that. {REINSTALL}")
    return done.stdout


def _values(config: str, protocol: str) -> Values:
    """What `doveconf -n` printed, as one protocol sees it. It prints the protocols' blocks last."""
    values: Values = defaultdict(set)
    blocks: list[str] = []
    for line in map(str.strip, config.splitlines()):
        name, equals, value = line.partition(" =")
        path = [block for block in blocks if block not in ("plugin", f"protocol {protocol}")]
        if equals and value == " yes" and path and re.search("(plugins|extensions|groups|cause)$", path[-1]):
            values["/".join(path)].add(name)  # one item of a list, as 2.4 prints it
        elif equals:
            values["/".join([*path, name])] = set(re.findall(r'[^\s,"+]+', value))
        elif line.endswith("{"):
            blocks.append(line.removesuffix(" {"))
        elif line == "}":
            blocks.pop()
    return defaultdict(set, {name: words for name, words in values.items() if not name.startswith("protocol ")})


def _failure(*command: str | Path, **options: Any) -> str:
    """Empty if the command succeeds."""
    try:
        done = _run(*command, **options)
    except OSError as error:
        return str(error)
    return (done.stderr.strip() or f"exit status {done.returncode}") if done.returncode else ""


def _run(*command: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", **options)

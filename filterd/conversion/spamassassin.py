"""The lists in a local.cf or user_prefs file. SpamAssassin's wildcards are the same as filterd's."""

from pathlib import Path

from filterd.config.addresses import address_forms
from filterd.conversion import Converted, Kind, Line, Side, lines_of

LISTS: dict[str, tuple[Side, Kind]] = {
    "welcomelist_from": ("allow", "senders"),
    "welcomelist_auth": ("allow", "senders"),
    "welcomelist_from_spf": ("allow", "senders"),
    "welcomelist_from_dkim": ("allow", "senders"),
    "welcomelist_to": ("allow", "recipients"),
    "more_spam_to": ("allow", "recipients"),
    "all_spam_to": ("allow", "recipients"),
    "blocklist_from": ("block", "senders"),
    "blocklist_to": ("block", "recipients"),
}
CAUSES = {
    "welcomelist_from_rcvd": "filterd does not look up a relay's name: allow the sender, or the relay's network",
    "include": "name that file in the command too",
    **dict.fromkeys(["if", "ifplugin", "else"], "the condition is not tested, so the lists below it are carried over"),
}


def convert(paths: list[Path], converted: Converted) -> None:
    """A line in one file may take back an entry of an earlier one, as `unblocklist_from` does."""
    listed: dict[tuple[str, str], Line] = {}
    for line in (line for path in paths for line in lines_of(path)):
        first, *entries = line.text.lower().replace(",", " ").split() or [""]
        setting = first.replace("-", "_").replace("whitelist", "welcomelist").replace("blacklist", "blocklist")
        name = setting.removeprefix("un")
        if name not in LISTS:
            if setting != "endif":
                converted.leave_out(line, CAUSES.get(setting, "filterd has no such list"))
        elif not entries:
            converted.leave_out(line, "it names no address")
        elif name == "welcomelist_from_dkim" and not _is_own_signer(*entries):
            converted.leave_out(line, "only a signature of the sender's own domain proves a sender")
        else:
            for entry in entries[:1] if name == "welcomelist_from_dkim" else entries:
                if name == setting:
                    listed[name, entry] = line
                elif not listed.pop((name, entry), None):
                    converted.leave_out(line, f"no earlier line lists {entry}")
    for (name, entry), line in listed.items():
        converted.add(line, *LISTS[name], entry)


def _is_own_signer(author: str, *signers: str) -> bool:
    return all(address_forms(author)[0].endswith((f"@{signer}", f".{signer}")) for signer in signers)

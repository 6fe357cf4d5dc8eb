"""What delivery does to a message, so that the copy in a mailbox reads as the one in transit did."""

import re

# Fields that mail servers, mailboxes and other filters add. Some of them give the label away.
ADDED = frozenset(
    b"return-path delivered-to x-original-to envelope-to x-envelope-to x-envelope-from delivery-date bcc content-length"
    b" lines status x-status x-uid x-uidl x-keywords x-mailbox-line x-gm-thrid x-gmail-labels x-bogosity".split()
)
ADDED_FAMILIES = tuple(
    b"x-spam x-filterd x-rspamd x-dspam x-crm114- x-amavis- x-mailscanner x-virus- x-sieve x-imap x-mozilla- x-folder"
    # The verdicts of mailbox providers and gateways, which exported mail has.
    b" x-forefront-antispam x-microsoft-antispam x-ms-exchange-organization- x-ms-exchange-antispam x-gm-spam"
    b" x-gm-phishy x-yahoofilteredbulk x-barracuda- x-proofpoint- x-mimecast- x-ui-filterresults x-gmx-antispam x-icl-"
    b" x-apple-movetofolder x-yandex-spam x-ses-spam- x-pm-spam".split()
)
# An IPv4 address outside loopback and RFC 1918, or a global IPv6 address (2000::/3), as in RFC 5321 4.1.3.
PUBLIC_ADDRESS = re.compile(
    rb"[\[(](?:(?!127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)\d++\.\d++\.\d++\.\d++[\]):]"
    rb"|(?:IPv6:)?[23][0-9a-fA-F]{3}:[0-9a-fA-F]*+:)"
)
LONG_LINE_FOLD = re.compile(rb"\n (?<=.{998}\n )")  # Postfix breaks a line at the limit of RFC 5321 4.5.3.1.6
QUOTED_FROM = re.compile(rb"\n>++From ")  # RFC 4155


def is_local_hop(received: bytes) -> bool:
    """Whether a Received field names no address on the internet."""
    return not PUBLIC_ADDRESS.search(received)


def unfold_long_lines(lines: bytes) -> bytes:
    """The lines with LF ends, and without the folds that delivery may have put in."""
    return LONG_LINE_FOLD.sub(b"", lines.replace(b"\r", b""))


def unquote_from(lines: bytes) -> bytes:
    return QUOTED_FROM.sub(b"\nFrom ", lines)

"""What delivery does to a message, so that the copy in a mailbox reads as the one in transit did."""

import re
from functools import lru_cache

# Fields that mail servers, mailboxes and other filters add. Some of them give the label away.
ADDED_FIELD = re.compile(
    rb"(?:return-path|deliver(?:ed)?-to|x-original-to|(?:x-)?envelope-to|x-envelope-from|delivery-date|bcc|content-length"
    rb"|lines|(?:x-)?status|x-uidl?|x-keywords|x-mailbox-line|x-gm-thrid|x-gmail-labels)$|x-(?:sieve|imap|mozilla-|folder)"
    # Most filters say in a field's name what it is about. The others are known by their own.
    rb"|.*(?:spam|junk|virus|phish|malware|scanne[dr]|bayes|quarantine|verdict|greylist|dnsbl|-rbl|-score)"
    rb"|x-(?:filterd|bogosity|crm114-|amavis-|ham-report|sa-|assp-|dcc-|pyzor|razor|text-classification|canit|policyd"
    rb"|ms-exchange-organization-|yahoofilteredbulk|barracuda-|asg-|proofpoint-|mimecast-|ui-filterresults|icl-|mras"
    rb"|apple-(?:movetofolder|action)|ironport-|pmx-|sophos-|sea-|tm-as-|tmase-|imss-|klms-|kse-|ksmg-|feas-|eset|vr-|vade"
    rb"|cmae-|cnfs-|cm-analysis|ctch-|purgate|brightmail|me-vs|recommended-action|filter-label|mailcleaner|zoho-av)"
)
# What another filter puts in a Subject: "***SPAM***", "[Possible Spam: 7.1/5.0]", "{Spam?}", or "SPAM:" at the start.
VERDICT = (
    rb"(?:(?:possibl[ey]|probabl[ey]|potential|suspect(?:ed)?|likely|maybe|definitely|marked as|high|low)[ _-]?)?"
    rb"(?:spam(?:my|verdacht|assassin)?|junk|bulk|mass mail|phish(?:ing)?|virus|infected|unchecked|disarmed|suspicious"
    rb"|(?-i:\xd0\xa1\xd0\x9f\xd0\x90\xd0\x9c))"  # in Russian
    rb"(?:[ _-]{0,3}(?:e?-?mail|message|suspected|detected|warning|alert|high|medium|low))?"
)
SCORE = rb"(?:[ :=,/_-]{0,3}\(?(?:(?:score|hits|req(?:uired|d)?|level)[ :=/]{1,2}){0,2}-?\d[\d.,]{0,6}%?\)?){1,2}"
SUBJECT_TAG = re.compile(
    rb"(?:(?=[\[{(<*+#=!_-])|^|(?<=: ))"
    rb"(?:\*{0,12}[\[{(<][ *!?+-]{0,12}%(verdict)b[ *!?+]{0,12}(?:%(score)b)?[ *!?+:#-]{0,20}[\]})>]\*{0,12}"
    rb"|\*[* ]{0,12}%(verdict)b\??(?:%(score)b)?(?: ?\*){1,12}"
    rb"|(?<!\w)[+#=!_-]{1,12} ?%(verdict)b\??(?:%(score)b)? ?[+#=!_-]{1,12}(?!\w)"
    rb"|(?:^|(?<=: ))%(verdict)b(?:%(score)b)?[:?])"
    rb":?(?: ?(?:[(\[]%(score)b[)\]]|(?:score[ :=]{1,2})?\d+\.\d+(?:/[\d.]+)?(?!\S)))?"
    % {b"verdict": VERDICT, b"score": SCORE},
    re.IGNORECASE,
)
# An IPv4 address outside loopback and RFC 1918, or a global IPv6 address (2000::/3), as in RFC 5321 4.1.3.
PUBLIC_ADDRESS = re.compile(
    rb"[\[(](?:(?!127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)\d++\.\d++\.\d++\.\d++[\]):]"
    rb"|(?:IPv6:)?[23][0-9a-fA-F]{3}:[0-9a-fA-F]*+:)"
)
LONG_LINE_FOLD = re.compile(rb"\n (?<=.{998}\n )")  # Postfix breaks a line at the limit of RFC 5321 4.5.3.1.6
QUOTED_FROM = re.compile(rb"\n>++From ")  # RFC 4155
is_added_field = lru_cache(1024)(ADDED_FIELD.match)  # a few dozen names make up nearly all fields


def untagged(subject: bytes) -> bytes:
    """A decoded Subject without the verdicts of other filters."""
    return b" ".join(SUBJECT_TAG.sub(b" ", subject[:1000]).split())


def unfold_long_lines(lines: bytes) -> bytes:
    """The lines with LF ends, and without the folds that delivery may have put in."""
    return LONG_LINE_FOLD.sub(b"", lines.replace(b"\r", b""))

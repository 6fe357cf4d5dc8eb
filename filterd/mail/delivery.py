"""What servers and filters add to a message. Without it, the copy in a mailbox reads as the one in transit did."""

import re

from filterd.mail.header import CHUNK, VALUE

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
WORD = (
    rb"spam(?:my|verdacht|assassin)?|junk|bulk|mass mail|phish(?:ing)?|virus|infected|unchecked|disarmed|suspicious"
    rb"|\xd0\xa1\xd0\x9f\xd0\x90\xd0\x9c"  # in Russian
)
ANY_WORD = re.compile(WORD)  # to rule these out takes a tenth of the search for a tag
VERDICT = (
    rb"(?:(?:possibl[ey]|probabl[ey]|potential|suspect(?:ed)?|likely|maybe|definitely|marked as|high|low)[ _-]?)?"
    rb"(?:%b)(?:[ _-]{0,3}(?:e?-?mail|message|suspected|detected|warning|alert|high|medium|low))?" % WORD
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
PUBLIC_HOST = re.compile(
    rb"[\[(](?:(?!127\.|10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)\d++\.\d++\.\d++\.\d++[\]):]"
    rb"|(?:IPv6:)?[23][0-9a-fA-F]{3}:[0-9a-fA-F]*+:)"
)
LONG_LINE_FOLD = re.compile(rb"\n (?<=.{998}\n )")  # Postfix breaks a line at the limit of RFC 5321 4.5.3.1.6
QUOTED_FROM = re.compile(rb"\n>++From ")  # RFC 4155
TRACE = re.compile(rb"^Received[ \t]*+:", re.I | re.M)
RESULTS = re.compile(rb"^Authentication-Results[ \t]*+:(%b)" % VALUE, re.I | re.M)
SIGNATURE = re.compile(rb"^DKIM-Signature[ \t]*+:(%b)" % VALUE, re.I | re.M)
# OpenDKIM 2.11 copies these tags into its own field, decoded and unquoted: "i=a=3B=20dkim=3Dpass..." adds a result.
POSING_TAG = re.compile(rb'(?:^|;)\s*+[dis]\s*+=[^;]*?(?:[()"\\]|=(?!3D))', re.I)


def untagged(subject: bytes) -> bytes:
    """A decoded Subject without the verdicts of other filters."""
    subject = subject[:1000]
    return b" ".join((SUBJECT_TAG.sub(b" ", subject) if ANY_WORD.search(subject.lower()) else subject).split())


def unfold_long_lines(lines: bytes) -> bytes:
    """The lines with LF ends, and without the folds that delivery may have put in."""
    return LONG_LINE_FOLD.sub(b"", lines.replace(b"\r", b""))


def newest_results(header: bytes) -> tuple[str, ...]:
    """The Authentication-Results (RFC 8601) above the topmost Received field. Whoever wrote that wrote these."""
    trace = TRACE.search(header)
    fields = RESULTS.findall(header, 0, trace.start()) if trace else []
    if not fields or len(header) >= CHUNK or any(map(POSING_TAG.search, SIGNATURE.findall(header))):
        return ()
    texts = (b" ".join(field.split()).decode(errors="surrogateescape") for field in fields if len(field) <= 4000)
    return tuple(filter(str.isprintable, texts))

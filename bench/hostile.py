"""What it costs to read messages that are built to hurt a parser or to bury their pitch.

Usage: python -m bench.hostile [NAME...]

Each kind is read at three sizes, in a process of its own under a cap on memory and time. The table gives the CPU
time at each size, and the peak memory of the process. The exit status is 1 if a limit is passed or a pitch is lost.
"""

import base64
import json
import random
import resource
import subprocess
import sys
import time

from filterd.doors.smtp.forwards import unwrap
from filterd.mail.read import read
from filterd.mail.stamp import stamp

SIZES = (250_000, 2_500_000, 64 << 20)
CPU_LIMIT_MS, MEMORY_LIMIT_MIB = 250, 300
STAMP_LIMIT_MS = 1000  # every line of a header must be searched for forged verdicts, so nothing can be skipped
PITCH = b"Claim your marzipan fortune"
TOP = b"From: sender@example.net\r\n"
ENCODED_PITCH = b"Content-Type: text/plain\r\nContent-Transfer-Encoding: base64\r\n\r\n%b\r\n" % base64.b64encode(PITCH)
BLANKS = random.Random(0).randbytes(100_000).translate(b"a -\n" * 64)  # no branch predictor learns these
MIXED = b"Content-Type: multipart/mixed; boundary=b\r\n\r\n"


def fill(unit: bytes, size: int) -> bytes:
    """About `size` bytes of `unit`, with each # in it replaced by a serial number. The numbers start again in time."""
    if b"#" not in unit:
        return unit * (size // len(unit))
    block = b"".join(unit.replace(b"#", b"%d" % serial) for serial in range(min(size, 1 << 20) // len(unit) // 2 + 1))
    return block * max(size // len(block), 1)


def html(*pieces: bytes) -> bytes:
    return b"".join([TOP, b"Content-Type: text/html\r\n\r\n", *pieces, b"<p>", PITCH])


def plain(fields: bytes, text: bytes) -> bytes:
    return b"".join([TOP, fields, b"\r\n", text, b"\r\n", PITCH])


def parts(*pieces: bytes) -> bytes:
    return b"".join([TOP, MIXED, *pieces, b"\r\n--b\r\n", ENCODED_PITCH, b"--b--\r\n"])


def page_part(page: bytes) -> bytes:
    return b"--b\r\nContent-Type: text/html\r\n\r\n%b\r\n" % page


NEST = b"Content-Type: multipart/mixed; boundary=b#\r\n\r\n--b#\r\n"
KINDS = {
    "nested multiparts": lambda n: TOP + fill(NEST, n) + ENCODED_PITCH,
    "nested messages": lambda n: TOP + fill(b"Content-Type: message/rfc822\r\n\r\n", n) + ENCODED_PITCH,
    "empty parts": lambda n: parts(fill(b"--b\r\n\r\n", n)),
    "html parts": lambda n: parts(fill(page_part(b"<style>p{color:red}</style><p style='top:#px'>\xe9#"), n)),
    "parts with long headers": lambda n: parts(fill(b"--b\r\n" + b"X-Pad: a\r\n" * 1000 + b"\r\n", n)),
    "parts with many parameters": lambda n: parts(fill(b"--b\r\nContent-Type: text/x#%b\r\n\r\n" % (b";a=" * 600), n)),
    "huge first attachment": lambda n: parts(b"--b\r\nContent-Type: a/b\r\n\r\n", fill(b"QUJD" * 19 + b"\r\n", n)),
    "lines of dashes": lambda n: parts(b"--b\r\n\r\n", fill(b"--\r\n", n)),
    "many fields": lambda n: TOP + fill(b"X-Pad-#: a\r\n", n) + ENCODED_PITCH,
    "many verdict fields": lambda n: TOP + fill(b"X-Spam-Flag: NO\r\n", n) + ENCODED_PITCH,
    "verdict fields among others": lambda n: TOP + fill(b"X-Spam:\r\na:\r\n", n) + ENCODED_PITCH,
    "encoded words": lambda n: TOP + b"Subject:" + fill(b" =?utf-8?q?a?= b\r\n", n) + ENCODED_PITCH,
    "encoded fields": lambda n: TOP + fill(b"To:" + b"=?a?q?\xe9?=x" * 20 + b"\r\n", n) + ENCODED_PITCH,
    "unclosed bold": lambda n: html(b"<p>", fill(b"<b id=#>", n // 2), fill(b"<p>x", n // 2)),
    "reopened bold": lambda n: html(b"<p>", fill(b"<b id=#>", 4000), fill(b"<p>x", n)),
    "reopened long style": lambda n: html(b"<p><b style='", fill(b";top:1", n // 2), b"'>", fill(b"<p>x", n // 2)),
    "reopened long class": lambda n: html(
        b"<style>",
        b".a{top:-99px}[class*=b]{top:-99px}" * 99,
        b"</style><p><b class='a ",
        fill(b"c ", n // 2),
        b"'>",
        b"<p>x" * 5000,
        b"</b>",
    ),
    "reopened long name": lambda n: html(b"<p><b ", fill(b"a", n), b">", b"<p>x" * 2500),
    "reopened attributes": lambda n: html(b"<p><b", fill(b" a#", n), b">", b"<p>x" * 5900),
    "reopened invisibles": lambda n: html(b"<p><b>", fill(b"\x80\xad", n), b"<p>x" * 5900),
    "styles in svg": lambda n: html(b"<svg>", b"<style>" * 500, fill(b"x ", n), b"</svg>"),
    "classes": lambda n: html(
        b"<style>", fill(b".c#{opacity:0}", 50_000), b"</style><i class='", fill(b"c# ", n), b"'></i>"
    ),
    "tags in utf-7": lambda n: html(fill(b"+ADw-p+AD4-x", n)).replace(b"/html", b"/html; charset=utf-7"),
    "reopened styles": lambda n: html(b"<p>", fill(b"<b id=# style='color:red;top:0'>", 15000), fill(b"<p>x", n)),
    "nested lists": lambda n: html(fill(b"<ul><li>", n)),
    "nested tables": lambda n: html(fill(b"<table><tr><td>x", n)),
    "nested links": lambda n: html(fill(b"<a href=//h#.example><object>", n)),
    "attributes": lambda n: html(b"<p", fill(b" a#", n), b">"),
    "style before the text": lambda n: html(b"<style>", fill(b".c#{color:red}\r\n", n), b"</style>"),
    "rules for every tag": lambda n: html(b"<style>", b"i{color:red}" * 40, b"</style>", fill(b"<i>x</i>", n)),
    "inline styles": lambda n: html(fill(b"<i style='color:rgb(#,0,0);font-size:#px;top:#px'>x</i>", n)),
    "long styles": lambda n: html(fill(b"<i style='%b'>x</i>" % b"".join(b"top:#%d;" % i for i in range(40)), n)),
    "long rules": lambda n: html(b"<style>", b"i{%b}" % fill(b"top:#;", 300) * 9, b"</style>", fill(b"<i>x</i>", n)),
    "meta tags": lambda n: parts(fill(page_part(b"<meta" * 200 + b"charset=" * 130), n)),
    "hidden text": lambda n: html(b"<div hidden>", fill(b"<div>agenda</div>\r\n", n), b"</div>"),
    "comments": lambda n: html(fill(b"a<!---->", n)),
    "entities": lambda n: html(fill(b"&zwnj;&nbsp;", n)),
    "visible prose": lambda n: plain(b"", fill(b"The minutes of meeting # are below.\r\n", n)),
    "random blanks": lambda n: plain(b"", fill(BLANKS, n)),
    "key fields": lambda n: TOP + fill(b"From:\r\n", n) + ENCODED_PITCH,
    "one line": lambda n: plain(b"", fill(b"a", n)),
    "combining marks": lambda n: plain(b"", fill("\u0301\u0316\ufdfa".encode(), n)),
    "no known charset": lambda n: plain(b"", fill(bytes(range(128, 256)), n)),
    "broken base64": lambda n: plain(b"Content-Transfer-Encoding: base64\r\n", fill(b"QQ=\r\n", n) + b"\r\n-- "),
}


def cpu_ms(work, *arguments):
    started = time.thread_time()
    result = work(*arguments)
    return (time.thread_time() - started) * 1000, result


def measure(name: str) -> dict:
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    costs, found = [], True
    for size in SIZES:
        cost, mail = cpu_ms(read, raw := KINDS[name](size))
        costs.append(cost)
        found &= PITCH in mail.excerpt.text + mail.excerpt.hidden
    return {
        "read": costs,
        "stamp": cpu_ms(stamp, raw, b"X-Filterd: ham\r\n")[0],
        "unwrap": cpu_ms(unwrap, raw)[0],
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
        "found": found,
    }


def main(names: list[str]) -> int:
    print(f"{'CPU, ms':28}{'0.25 MB':>8}{'2.5 MB':>8}{'64 MB':>8}{'stamp':>8}{'unwrap':>8}{'MiB':>6}")
    failures = 0
    for name in names or KINDS:
        child = subprocess.run([sys.executable, __file__, "--child", name], stdout=subprocess.PIPE)
        if child.returncode:
            row, fault = "", f"  ended with status {child.returncode}"
        else:
            result = json.loads(child.stdout)
            times = [*result["read"], result["stamp"], result["unwrap"]]
            row = "".join(f"{ms:8.0f}" for ms in times) + f"{result['memory']:6}"
            is_slow = max(*result["read"], result["unwrap"]) > CPU_LIMIT_MS or result["stamp"] > STAMP_LIMIT_MS
            fault = "  too slow" * is_slow + "  too large" * (result["memory"] > MEMORY_LIMIT_MIB)
            fault += "  pitch lost" * (not result["found"])
        failures += bool(fault)
        print(f"{name:28}{row}{fault}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(measure(sys.argv[2])))
    else:
        sys.exit(main(sys.argv[1:]))

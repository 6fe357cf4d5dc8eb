"""Search for the message that costs the most to read.

A recipe is a list of fragments, each repeated some number of times, in some encoding and some number of parts. The
search mutates the costliest recipes that it has found, and keeps several of each kind so that one does not crowd out
the others. The exit status is 1 if a message takes more than 250 ms of CPU or the process more than 300 MiB.
"""

import argparse
import base64
import binascii
import os
import random
import resource
import sys
import time
import traceback
from typing import NamedTuple

from bench.hostile import BLANKS, CPU_LIMIT_MS, MEMORY_LIMIT_MIB, fill
from filterd.mail.read import read

LARGEST = 64 << 20  # limits.message_size
SIZES = (300_000, 3 << 20, 3 << 20, 24 << 20, LARGEST)
TAGS = (
    "p b a i font nobr div span li ul table tr td caption svg math desc template select option style title textarea"
    " button object form h1 body html frameset img input details noscript foreignObject xmp ruby rt selectedcontent"
)
MARKUP = (
    "x| x |<|</|>|<!--|-->|<!---->|&amp;|&#x#;|&notit|\xe9|\0|<p a| a#| a=b|<p class='|c# |<p style='|'>|<p hidden>"
    "|<p id=i#>|<p class=c#>|<p class=c1>|<a href=//h#.example>|<a href='//|%41|<img alt=x#>|<td bgcolor=#>|http://"
    "|<font color=white>|<font color=# size=1>|<b hidden id=#>|<b style='font-size:#%'>|<p style='color:rgb(#,0,0)'>"
    "|<input value=#>|<p style='background:rgba(#,0,0,.#)'>|<title style=display:x>"
    "|<p style='font-size:0;top:#px'>x|<i style='display:none;top:#'>x</i>|<style>|</style>|<meta charset=|<body a#>"
    "|<body link=#>|<b class='|<a href='//h.example/|<b title='|'><p>|<p style='content:\"#\"'>"
    "|\xe2\x80\x8c |\xe3\x80\x80x"
)
CSS = (
    ";top:1|;top:#|;color:rgb(#,1,1)|;font-size:#em|;display:none|;margin:|-1|1|a|(|)|[|]|'|\"|\\|\\61|/*|*/|url("
    "|;|:|{|}|,| |p |* |*>|*+|*~|.c1|.c#|.c#,|:not(|:is(|:has(|:not(.c#)|:nth-child(2n)|:nth-last-of-type(2)"
    "|[class*=c#]|[a#]"
    "|{display:none}|{color:red}|*{color:rgb(#,0,0)}|.c#{opacity:0}|p p{font-size:#px}|@media all{|@media |content:'"
    "| :'a'|:where(| or |attr(a#)|attr(title)|--a|:hover|[title*=x#]|rgb(1,1|;box-shadow:inset 11"
)
MIME = (
    "\n|\r|\r\n\r\n|--|\n--b\n|\n--b\n\n|\n--b--\n|X-#: a\n|Subject: |From: |To: | =?utf-8?q?a?=|=?x#?q?\xe9?="
    "|=?|[spam|* |://|://%41"
    "|Content-Type: multipart/mixed; boundary=b#\n\n--b#\n|Content-Type: message/rfc822\n\n|Content-Type: text/html\n\n"
    "|Content-Type: text/plain|; name=|; a#=b|; name*#*=%41|Content-Transfer-Encoding: base64\n|QQ=|QUJD|=\n|=C3|\x1b$B"
    "|\x1b(B|begin 644 a\n|M"
    + "A"
    * 60
    + "\n|\n>|\xd0\xb0\xe1|\xef\xb7\xba|\xcc\x81|\xe2\x80\x8b|Received: [1.1.1|text/"
    '|x\x9f>"\0\0|\x02\x10\x80\x01\0\x01\0\0\0a\0\0|\x01\x03\x90\x06\0\xff\xff\xff\0|\x1e\0\x07\x37\x01\0\0\0\0\0\0\0'
    "|\x06\x09*\x86H\x86\xf7\r\x01\x07\x01\xa0\x80|\x04\x01a|Authentication-Results: a\n|DKIM-Signature: d=|; d=a"
)
FRAGMENTS = [
    [text.encode("latin-1") for text in family]
    for family in (
        [form.format(tag) for tag in TAGS.split() for form in ("<{}>", "</{}>", "<{} id=#>x")],
        MARKUP.split("|"),
        CSS.split("|"),
        MIME.split("|"),
    )
]
KINDS = ["text/html"] * 6 + ["text/plain", "message/rfc822", "multipart/mixed; boundary=b", "application/ms-tnef", ""]
CHARSETS = ["utf-8", "utf-8", "none", "utf-7", "utf-16", "gbk", "iso-2022-jp", "hz-gb-2312"]
ENCODINGS = {
    "8bit": bytes,
    "BASE64": bytes,
    "base64": base64.encodebytes,
    "quoted-printable": binascii.b2a_qp,
}  # one is a lie


class Recipe(NamedTuple):
    runs: tuple[tuple[bytes, int], ...]  # a unit, and how many bytes to fill with it
    kind: str = "text/html"  # or nothing, to put the runs in the header
    charset: str = "utf-8"
    encoding: str = "8bit"
    parts: int = 1
    size: int = 3 << 20  # at most


def message(recipe, largest):
    body, largest = b"", min(largest, recipe.size)
    for unit, size in recipe.runs:
        body += fill(unit, max(min(size, largest - len(body)), len(unit)))
    if recipe.charset == "utf-7":
        body = body[: largest // 5].replace(b"<", b"+ADw-")
    elif recipe.charset == "utf-16":
        body = body[: largest // 2].decode("latin-1").encode("utf-16")
    fields = f"Content-Type: {recipe.kind}; charset={recipe.charset}\nContent-Transfer-Encoding: {recipe.encoding}\n\n"
    entity = fields.encode() + ENCODINGS[recipe.encoding](body) if recipe.kind else body
    if recipe.parts > 1:
        count = min(recipe.parts, largest // (len(entity) + 5) + 1)
        entity = b"Content-Type: multipart/mixed; boundary=b\n" + (b"\n--b\n" + entity) * count
    return entity[:largest]


def random_run(rng):
    if rng.random() < 0.02:
        return BLANKS, int(10 ** rng.uniform(5, 7.9))
    family = rng.choice(FRAGMENTS)
    unit = b"".join(
        rng.choice(family if rng.random() < 0.8 else rng.choice(FRAGMENTS)) for _ in range(rng.randint(1, 3))
    )
    return unit, rng.choice([1, int(10 ** rng.uniform(2, 5.5)), int(10 ** rng.uniform(4, 7.4))])


def random_recipe(rng):
    def runs():
        return [random_run(rng) for _ in range(rng.randint(1, 3))]

    frames = [(b"", b""), (b"<style>", b"{display:none}</style>"), (b"<p style='", b"'>"), (b"<b ", b">")]
    frames += [(b"<p><a href=//h.example class='", b"'><p>"), (b"<p><b ", b">" + b"<p>x" * 2000)]
    opening, closing = rng.choice(frames)
    middle = [(opening, 1), *runs(), (closing, 1)] if opening else []
    return Recipe((*middle, *runs()), rng.choice(KINDS))


def mutated(rng, recipe, other):
    runs, at = list(recipe.runs), rng.randrange(len(recipe.runs))
    unit, size = runs[at]
    match rng.randrange(10):
        case 0:
            runs.insert(rng.randint(0, len(runs)), random_run(rng))
        case 1:
            runs[at] = random_run(rng)[0], size
        case 2 | 3:
            runs[at] = unit, int(min(max(size, 30) * 10 ** rng.uniform(-1, 1.5), LARGEST))
        case 4:
            runs[at] = (unit + random_run(rng)[0])[-300:], size
        case 5:
            runs[at:] = other.runs[rng.randrange(len(other.runs)) :]
        case 6:
            runs = runs[:at] + runs[at + 1 :] or runs
        case 7:
            return recipe._replace(charset=rng.choice(CHARSETS), encoding=rng.choice(list(ENCODINGS)))
        case 8:
            return recipe._replace(kind=rng.choice(KINDS), parts=rng.choice([1, 2, 10, 60, 5000]))
        case 9:
            return recipe._replace(size=rng.choice(SIZES))
    return recipe._replace(runs=tuple(runs[:10]))


def cost(raw):
    """CPU in ms, and how far the peak of memory rose in MiB, in a child so that caches are cold and a hang ends."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
            resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
            before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
            read(raw)
            spent, after = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            os.write(writing, b"%f %f" % (spent * 1000, (after - before + len(raw) / 1024) / 1024))
        except Exception:
            traceback.print_exc(limit=-1)
        finally:
            os._exit(0)
    os.close(writing)
    answer = os.read(reading, 100)
    os.close(reading)
    os.waitpid(child, 0)
    return tuple(map(float, answer.split())) or (float("inf"), float("inf"))


def search(seed, largest):
    """Each recipe that is tried, with its cost. The higher the first figure, the likelier it is to be built on."""
    rng, best = random.Random(seed), {}
    while True:
        if len(best) < 20 or rng.random() < 0.25:
            recipe = random_recipe(rng)
        else:
            kept = list(best.values())
            recipe = mutated(rng, max(rng.sample(kept, rng.choice([2, 6, 20])))[1], rng.choice(kept)[1])
        figures = cost(message(recipe, largest))
        niche = recipe.kind, recipe.size, recipe.parts > 1, max(recipe.runs, key=lambda run: run[1])[0][:2]
        # Any large message costs something, and takes long to try, so small ones get a start.
        best[niche] = max(best.get(niche, (0, recipe)), (figures[0] / (1 + recipe.size / LARGEST * 2), recipe))
        yield recipe, figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30, help="of CPU")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--largest", type=int, default=LARGEST, help="bytes of a message")
    args = parser.parse_args()
    read(b"Content-Type: text/html\n\n<p>\xe9")  # what is loaded once is not the cost of a message
    slowest = largest = 0
    for tried, (recipe, (ms, mib)) in enumerate(search(args.seed, args.largest), 1):
        if ms > min(slowest, CPU_LIMIT_MS):  # on a busy machine, even CPU time is sometimes too high
            ms = min(ms, *(cost(message(recipe, args.largest))[0] for _ in range(2)))
        if ms > min(slowest, CPU_LIMIT_MS) or mib > largest:
            slowest, largest = max(slowest, ms), max(largest, mib)
            short = recipe._replace(runs=[("BLANKS" if unit is BLANKS else unit, size) for unit, size in recipe.runs])
            print(f"{tried:6} {ms:6.0f} ms {mib:4.0f} MiB  {short}", flush=True)
        if sum(os.times()[:4]) > args.minutes * 60:
            break
    print(f"Of {tried} messages, the slowest took {slowest:.0f} ms and the largest {largest:.0f} MiB.")
    return int(slowest > CPU_LIMIT_MS or largest > MEMORY_LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main())

"""The trial of docs/moving.md on a corpus, with real Postfix and Rspamd: `python -m bench.trial CORPUS`, as root.

Rspamd has its stock rules and scores, and no network. Its Bayes learns the first fifth of the corpus. The rest goes
through it twice, without filterd and with it, and the page's commands are run as they stand. filterd starts from
Rspamd's verdicts on the second and third fifths, is compared on the fourth, and is in charge for the last. Users
report each of Rspamd's mistakes in the fourth fifth, once all of that has come. It fails if a delivery changes.
"""

import argparse
import time

from bench.harness import corpus, crlf, isolate
from tests.support.trial import Site, is_junk


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder in the TREC layout")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth message")
    arguments = parser.parse_args()
    isolate()
    messages = [(label, crlf(raw)) for label, raw in corpus(arguments.corpus)[:: arguments.every]]
    fifth, started = len(messages) // 5, time.monotonic()
    with Site() as site:
        site.teach_rspamd(messages[:fifth])
        result = site.try_filterd(messages[fifth : 3 * fifth], messages[3 * fifth : 4 * fifth], messages[4 * fifth :])
    print(site.transcript)
    print(f"The trial changed none of {3 * fifth:,} deliveries. Of these, Rspamd refused {result.refused:,}.")
    print(f"By its own log, Rspamd judged {result.wavered:,} otherwise the second time.")
    print("Refused or flagged in the last fifth:")
    for name, copies in {"Rspamd alone": result.without, "filterd in charge": result.in_charge}.items():
        for wanted in ("ham", "spam"):
            stopped = [
                is_junk(copy) for (label, _), copy in zip(messages[4 * fifth :], copies, strict=True) if label == wanted
            ]
            print(f"  {name:18}{sum(stopped):6,} of {len(stopped):,} {wanted}")
    print(f"The page's commands took {site.seconds:.1f} s, and the whole run {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()

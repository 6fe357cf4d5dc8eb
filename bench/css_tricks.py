"""How filterd reads pages that show a pitch and hide padding by tricks, with the real Chromium as the judge.

It counts the pitches that Chromium shows and the excerpt lacks, and the padding that Chromium hides and filterd takes
for visible or mixes with the pitch. The exit status is 1 if a pitch is lost. bench.dressed reads the saved pages.
"""

import argparse
import collections
import json
import sys
from pathlib import Path

from tests.support.css_tricks import chromium, judged, outcome, template


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pages", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="where to write the pages that show the pitch and hide the padding")
    args = parser.parse_args()
    counts, working = collections.Counter(), []
    with chromium() as pixels:
        for page in map(template, range(args.seed, args.seed + args.pages)):
            shows_pitch, hides_padding = judged(pixels, page)
            result = outcome(page)
            if shows_pitch and (hides_padding or result == "pitch lost"):
                counts[result] += 1
                working += [page] * bool(hides_padding)
                if not result.startswith("pitch in"):
                    print(f"{result}: {page}", flush=True)
    print(f"Of {args.pages} pages, {len(working)} show the pitch and hide the padding:", dict(counts))
    if args.save:
        args.save.write_text(json.dumps(working))
    return int("pitch lost" in counts)


if __name__ == "__main__":
    sys.exit(main())

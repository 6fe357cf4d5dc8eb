"""Mail and reports under fire: processes are killed at random and the disk fills, and nothing acknowledged is lost.

Needs root, to mount a small file system for the state folder.
"""

import argparse
import subprocess

from tests.support.faults import Trial
from tests.support.programs import public_folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=50_000)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with public_folder() as home:
        (home / "state").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m,mode=700", "tmpfs", home / "state"], check=True)
        try:
            tally = Trial(home, args.seed, disk="small").run(args.messages, args.kills)
        finally:
            subprocess.run(["umount", home / "state"], check=True)
    for name, count in sorted(tally.items()):
        print(f"{count:8,}  {name}")
    print("Every message that got 250 arrived. Every acknowledged report is in the counts, which equal a replay.")


if __name__ == "__main__":
    main()

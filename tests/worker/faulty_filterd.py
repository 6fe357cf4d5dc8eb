"""`python faulty_filterd.py TRIES FILTERD ARGUMENT...`: filterd with a reader that fails as a message's text says.

Each failure adds a line to the file TRIES. The time limits are shorter than the real ones.
"""

import ctypes
import importlib
import itertools
import re
import sys
import time

FAULTS = {
    b"loop": lambda: any(False for _ in itertools.count()),
    b"sleep": lambda: time.sleep(1000),
    b"c-loop": lambda: sum(itertools.repeat(0)),
    b"segfault": lambda: ctypes.string_at(0),
    b"memory": lambda: bytearray(2 << 30),
    b"exception": lambda: 1 / 0,
}


def main(tries, _, *arguments):
    module = importlib.import_module("filterd.mail.read")
    sound = module.read

    def read(raw):
        if found := re.search(rb"FAULT=([\w-]+)", raw):
            with open(tries, "ab") as file:  # noqa: PTH123
                file.write(found[1] + b"\n")
            FAULTS[found[1]]()
        return sound(raw)

    module.read = read
    reader = importlib.import_module("filterd.worker.reader")
    reader.CPU_TIME, reader.WALL_TIME = 0.2, 2
    sys.argv[1:] = arguments
    sys.exit(importlib.import_module("filterd.cli").main())


if __name__ == "__main__":
    main(*sys.argv[1:])

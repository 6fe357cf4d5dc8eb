"""What filterd 0.1.0 itself wrote, from made-up mail."""

import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).parents[1] / "store/fixtures/release-0.1.0.tar.xz"


def unpack_release(home):
    """`state` after a clean stop, `backup`, `reports.json` from `filterd reports list`, and `spool`.

    The spool has a report of `spam("seen")` as spam, by its id in the history, and one of `ham("spooled")` as ham.
    """
    with tarfile.open(ARCHIVE) as archive:
        for folder in ("state", "spool"):
            (home / folder).mkdir(0o700)
        for member in filter(tarfile.TarInfo.isfile, archive):
            (home / member.name).write_bytes(archive.extractfile(member).read())
            (home / member.name).chmod(member.mode)
    (home / "spool").chmod(0o3777)
    return home

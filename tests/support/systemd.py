"""A real systemd as process 1 of a scratch root, with filterd installed there as docs/service.md says.

It has its own mounts, processes, network and control group. Of this host it sees /usr, the source and the libraries,
all read-only, and it has no unit but those that are put in it.
"""

import contextlib
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from tests.support.programs import eventually, lacking, public_folder, require

REPOSITORY = Path(__file__).parents[2]
PYTHON = "/usr/bin/python3"  # the tests' own may lie in a home folder, which the unit hides
NAMESPACES = ["--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"]
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/usr/sbin"}
FOLDERS = "usr proc sys dev run tmp root home var/tmp var/lib var/log var/spool opt/libraries opt/source/filterd"
MOUNTS = """
mount --bind "$1" "$1"
cd "$1"
mount --bind -o ro /usr usr
mount --bind -o ro "$2" opt/libraries
mount --bind -o ro "$3" opt/source/filterd
export SYSTEMD_UNIT_PATH=/etc/systemd/system
"""
BOOT = """
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty dev
mkdir dev/pts dev/shm
mount -t devpts -o newinstance devpts dev/pts
ln -s pts/ptmx dev/ptmx
pivot_root . home
umount -l /home
mount --make-rshared /
exec setpriv --bounding-set -sys_boot,-sys_module,-sys_time,-sys_rawio \
    env container=test /lib/systemd/systemd --log-target=null
"""


class System:
    def __init__(self, root):
        self.root, self.pid = root, None

    def furnish(self):
        for folder in FOLDERS.split():
            (self.root / folder).mkdir(parents=True)
        for link in ("bin", "sbin", "lib", "lib64"):
            (self.root / link).symlink_to(f"usr/{link}")
        self.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\nreader:x:1000:1000::/:/bin/sh\n")
        self.write("/etc/group", "root:x:0:\nreader:x:1000:\n")
        self.write("/etc/hosts", "127.0.0.1 localhost\n")
        for target in ("default", "sysinit", "basic"):
            self.write(f"/etc/systemd/system/{target}.target", "[Unit]\nDefaultDependencies=no\n")

    def path(self, name):
        """Where the tests see a file of the system."""
        return (Path(f"/proc/{self.pid}/root") if self.pid else self.root) / name.lstrip("/")

    def write(self, name, text, mode=0o644):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)
        self.path(name).chmod(mode)

    def attempt(self, *command, user=None, input=None):
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"] if user else []
        line = ["nsenter", f"--target={self.pid}", *NAMESPACES, *become, *command]
        return subprocess.run(line, input=input, capture_output=True, timeout=100, env=ENVIRONMENT)

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, (done, self.log)
        return done.stdout.decode().strip()

    @property
    def log(self):
        return "".join(path.read_text() for path in sorted(self.path("/var/log").iterdir()) if path.is_file())

    def install_filterd(self):
        self.run(PYTHON, "-m", "venv", "--without-pip", "/opt/filterd")
        [libraries] = self.path("/opt/filterd/lib").glob("python*/site-packages")
        if libraries.parent.name != "python{}.{}".format(*sys.version_info):
            lacking(f"needs {PYTHON} to be the version of Python that runs the tests")
        (libraries / "filterd.pth").write_text("/opt/source\n/opt/libraries\n")
        script = "#!/opt/filterd/bin/python\nfrom filterd.cli import main\nraise SystemExit(main())\n"
        self.write("/opt/filterd/bin/filterd", script, 0o755)
        for shipped, place in {
            "filterd.service": "/etc/systemd/system/filterd.service",
            "filterd.sysusers": "/etc/sysusers.d/filterd.conf",
        }.items():
            self.write(place, (REPOSITORY / "systemd" / shipped).read_text())
        self.run("systemd-sysusers", "filterd.conf")
        # There is no journal here.
        self.write(
            "/etc/systemd/system/filterd.service.d/log.conf", "[Service]\nStandardOutput=append:/var/log/filterd"
        )


@contextlib.contextmanager
def _control_group(name):
    """A new one below this process's own."""
    mounts = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    try:
        group = Path(mounts[0] + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()) / name
        group.mkdir()
    except (IndexError, OSError) as error:
        lacking(f"needs to make a control group: {error}")
    try:
        yield group
    finally:
        eventually(lambda: "populated 0" in (group / "cgroup.events").read_text())
        for folder in sorted(group.glob("**/"), reverse=True):
            folder.rmdir()


@contextlib.contextmanager
def started(system, mounts, *arguments):
    """`mounts` is a script that makes a root of $1, and goes there. Its mounts end with the system."""
    with _control_group(system.root.name) as group:
        join = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', group / "cgroup.procs"]
        boot = ["sh", "-ec", mounts + BOOT, "boot", system.root, *arguments]
        line = [*join, "unshare", *NAMESPACES, "--kill-child", *boot]
        with subprocess.Popen(line, stdin=subprocess.DEVNULL, start_new_session=True, env=ENVIRONMENT) as process:
            try:
                [first] = eventually(psutil.Process(process.pid).children)
                eventually(lambda: first.name() == "systemd")
                system.pid = first.pid
                eventually(system.path("/run/systemd/private").exists)
                yield system
            finally:
                process.kill()


@contextlib.contextmanager
def booted():
    require("systemctl", "systemd", root=True)
    if not shutil.which(PYTHON) or subprocess.run(["unshare", *NAMESPACES, "--fork", "true"]).returncode:
        lacking(f"needs {PYTHON}, and the right to make namespaces")
    with public_folder() as root:
        system = System(root)
        system.furnish()
        with started(system, MOUNTS, sysconfig.get_path("platlib"), REPOSITORY / "filterd"):
            system.install_filterd()
            yield system

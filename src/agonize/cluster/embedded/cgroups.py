"""The cgroups that hold a cluster. Through them we find, freeze and kill its processes, and no others."""

import errno
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from agonize.cluster.commands import Command
from agonize.errors import Unavailable

_UNIFIED = Path("/sys/fs/cgroup")
_PATIENCE = 60
_PF_EXITING = 0x4
_JOIN_AND_RUN = 'echo 0 >"$0/cgroup.procs" && exec "$@"'


class Hierarchy(Struct, frozen=True):
    mount: str
    controllers: str  # empty under cgroup v2
    folder: str


class Cgroup(Struct, frozen=True):
    """One group, in every hierarchy that the host has."""

    hierarchies: list[Hierarchy]

    @classmethod
    def of_host(cls) -> "Cgroup":
        """Where a cluster's groups go."""
        if (_UNIFIED / "cgroup.controllers").exists():
            # Under v2 a group with processes, such as our own, cannot have children with controllers.
            return cls([Hierarchy(str(_UNIFIED), "", str(_UNIFIED))])
        own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
        hierarchies = []
        for line in Path("/proc/self/mountinfo").read_text().splitlines():
            fields = line.split()
            root, mount, kind, options = fields[3], fields[4], fields[-3], set(fields[-1].split(","))
            for controllers, path in own.items():
                if kind == "cgroup" and options >= set(controllers.split(",")):
                    # Below our own group, so that the limits set on the caller hold for the cluster.
                    folder = Path(mount, os.path.relpath(path, root))
                    hierarchies.append(Hierarchy(mount, controllers, str(folder)))
        if not any("freezer" in hierarchy.controllers for hierarchy in hierarchies):
            raise Unavailable("The embedded cluster needs cgroups, freezer included. Mount /sys/fs/cgroup.")
        return cls(hierarchies)

    @property
    def folders(self) -> list[Path]:
        return [Path(hierarchy.folder) for hierarchy in self.hierarchies]

    def child(self, name: str) -> "Cgroup":
        return Cgroup([Hierarchy(h.mount, h.controllers, f"{h.folder}/{name}") for h in self.hierarchies])

    def create(self, *, delegate: bool = True) -> None:
        """Make the group. Under v2 its parent can hold no process once it has delegated its controllers."""
        try:
            for hierarchy, folder in zip(self.hierarchies, self.folders, strict=True):
                if delegate and not hierarchy.controllers:
                    available = (folder.parent / "cgroup.controllers").read_text().split()
                    wanted = [f"+{name}" for name in available if name in ("cpu", "cpuset", "memory", "pids")]
                    (folder.parent / "cgroup.subtree_control").write_text(" ".join(wanted))
                folder.mkdir()
                if "cpuset" in hierarchy.controllers:
                    # A new v1 cpuset has no processor and no memory, and so takes no process.
                    for name in ("cpuset.cpus", "cpuset.mems"):
                        (folder / name).write_text((folder.parent / name).read_text())
        except OSError as error:
            raise Unavailable(
                f"The embedded cluster needs to make cgroups, and cannot: {error}\n"
                "Run it on the host, or in a container with --privileged and --cgroupns=host."
            ) from None

    def inside(self, command: Command) -> Command:
        """Under v2 with `nsdelegate`, a process in a cgroup namespace can move only if it starts within its groups.

        Under v1 the command stays out: there is no such rule, and a process that froze could not be killed.
        """
        hierarchy = self.hierarchies[0]
        return command if hierarchy.controllers else ["/bin/sh", "-c", _JOIN_AND_RUN, hierarchy.folder, *command]

    def processes(self) -> set[int]:
        found: set[int] = set()
        for folder in self.folders[:1]:
            for group, _, _ in os.walk(folder):
                with suppress(OSError):  # the group went meanwhile
                    found.update(map(int, Path(group, "cgroup.procs").read_text().split()))
        # A process in another PID namespace is listed as 0, which to kill(2) would mean our own group.
        return found - {0}

    def freeze(self) -> None:
        for folder in self.folders:
            _set_frozen(folder, True)
        deadline = time.monotonic() + _PATIENCE
        while not any(map(_is_frozen, self.folders)):
            if time.monotonic() > deadline:
                raise Unavailable(f"The cgroup {self.folders[0]} did not freeze within {_PATIENCE} s.")
            time.sleep(0.01)

    def thaw(self) -> None:
        for folder in self.folders:
            for group, _, _ in os.walk(folder):
                with suppress(OSError):  # the group went meanwhile
                    _set_frozen(Path(group), False)

    def remove(self) -> None:
        """Kill every process in the group and below it, then remove the groups."""
        deadline = time.monotonic() + _PATIENCE
        killed: set[int] = set()
        while any(folder.exists() for folder in self.folders):
            for process in self.processes():
                killed.add(process)
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
            self.thaw()  # under v1 a frozen process does not die
            try:
                for folder in self.folders:
                    for group, _, _ in os.walk(folder, topdown=False):
                        Path(group).rmdir()
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.ENOENT) or time.monotonic() > deadline:
                    raise Unavailable(f"Cannot remove a cgroup: {error}. Try `agonize down` as root.") from None
                time.sleep(0.02)
        # The first process of a PID namespace leaves its cgroup, and only then waits for the others to be reaped.
        while any(map(_is_exiting, killed)) and time.monotonic() < deadline:
            time.sleep(0.02)


def _is_exiting(process: int) -> bool:
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return False
    return fields[0] != "Z" and bool(int(fields[6]) & _PF_EXITING)


def _set_frozen(folder: Path, frozen: bool) -> None:
    if (folder / "freezer.state").exists():
        (folder / "freezer.state").write_text("FROZEN" if frozen else "THAWED")
    elif (folder / "cgroup.freeze").exists():
        (folder / "cgroup.freeze").write_text("1" if frozen else "0")


def _is_frozen(folder: Path) -> bool:
    signs = ((folder / "freezer.state", "FROZEN"), (folder / "cgroup.events", "frozen 1"))
    return any(file.exists() and sign in file.read_text() for file, sign in signs)

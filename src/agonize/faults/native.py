"""The back end that needs nothing installed. It runs a node's own programs, through the provider."""

import secrets
from contextlib import suppress
from typing import ClassVar

from agonize.cluster.commands import CommandFailed
from agonize.cluster.undo import Reboot, Undoing
from agonize.faults.base import NotYet, Site
from agonize.faults.process import Process, require_netem
from agonize.faults.targets import TrackedContainer, require_leaving

# No fault outlasts this by itself, whatever becomes of the harness.
LONGEST_EFFECT = 1800
_OR_CHAOS_MESH = ", or one with Chaos Mesh"
# Scripts are fixed, and take what varies as arguments.
_CONNECT = 'timeout 1 bash -c \'exec 3<>"/dev/tcp/$0/443"\' "$0" && echo connected || echo "$?"'
_TIMED_OUT = "124"
# Joins the cgroup and the PID namespace of process $0, and spins there with $1 workers, named after $2, for $3 seconds.
_BURN = """
while IFS=: read -r _ controllers path; do
  case ",$controllers," in
    ,,) [ -e /sys/fs/cgroup/cgroup.controllers ] && group=/sys/fs/cgroup$path;;
    *,cpu,*) group=/sys/fs/cgroup/$controllers$path;;
  esac
done <"/proc/$0/cgroup"
echo $$ >"$group/cgroup.procs" || exit
for _ in $(seq "$1"); do
  setsid nsenter --target="$0" --pid -- \\
    timeout --foreground "$3" bash -c 'while :; do :; done' "${2}0" >/dev/null 2>&1 </dev/null &
done
"""
# The status line of each process that is named after $0.
_NAMED = 'grep -lszx -- "${0}0" /proc/[0-9]*/cmdline | sed s/cmdline/stat/ | xargs -r cat 2>/dev/null || true'


class Mechanism:
    """How a fault is done to some containers. Making one changes nothing."""

    via = "native"

    def __init__(self, site: Site, containers: list[TrackedContainer]) -> None:
        self._site, self._containers = site, containers

    def start(self) -> None:
        raise NotImplementedError

    def proof(self) -> str:
        """Raises `NotYet`."""
        raise NotImplementedError

    def stop(self) -> None:
        """Safe whether or not it has started, or has been stopped."""

    def undoings(self) -> list[Undoing]:
        return []


class NativeBackend:
    """Each method only prepares a mechanism. It raises `Unsupported` if this cluster cannot have it."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def kill(self, containers: list[TrackedContainer]) -> Mechanism:
        self._site.require_nodes("killing a container", _OR_CHAOS_MESH)
        return _Killed(self._site, containers)

    def delete(self, containers: list[TrackedContainer], grace: int | None) -> Mechanism:
        """Their Pods, with this grace period or else their own."""
        return _Deleted(self._site, containers, grace)

    def partition(self, containers: list[TrackedContainer], addresses: list[str]) -> Mechanism:
        """From these addresses. The first has the API server on port 443."""
        self._site.require_nodes("a partition", _OR_CHAOS_MESH)
        return _Partitioned(self._site, containers, addresses)

    def delay(self, containers: list[TrackedContainer], seconds: float) -> Mechanism:
        self._site.require_nodes("network delay", _OR_CHAOS_MESH)
        require_netem(self._site, containers)
        return _Delayed(self._site, containers, seconds)

    def stress(self, containers: list[TrackedContainer], workers: int) -> Mechanism:
        self._site.require_nodes("CPU pressure", _OR_CHAOS_MESH)
        return _Stressed(self._site, containers, workers)


class OnNodes(Mechanism):
    in_sandbox: ClassVar[bool] = False

    def __init__(self, site: Site, containers: list[TrackedContainer]) -> None:
        super().__init__(site, containers)
        self._started: list[Process] = []

    def start(self) -> None:
        for each in self._containers:
            self._started.append(Process(self._site, each, self.in_sandbox))
            self._apply(self._started[-1])

    def stop(self) -> None:
        while self._started:
            if self._started[-1].find():  # or else it took the effect with it
                self._lift(self._started[-1])
            self._started.pop()

    def undoings(self) -> list[Undoing]:
        return [Reboot(node) for node in sorted({each.node for each in self._containers})]

    def _apply(self, process: Process) -> None:
        raise NotImplementedError

    def _lift(self, process: Process) -> None:
        raise NotImplementedError


class Firewall:
    """Rules in a Pod's own network, which no other fault's rules are taken for."""

    def __init__(self, *rules: tuple[str, ...]) -> None:
        self._name = f"agonize-{secrets.token_hex(4)}"
        self._rules = [(*rule, "-m", "comment", "--comment", self._name) for rule in rules]

    def put_up(self, process: Process) -> None:
        for rule in self._rules:
            process.in_network("iptables", "--wait", "--insert", *rule)

    def take_down(self, process: Process) -> None:
        for rule in self._rules:
            with suppress(CommandFailed):  # it may never have been put up
                process.in_network("iptables", "--wait", "--delete", *rule)
        if self._listed(process):
            raise NotYet(f"the firewall rules {self._name} are still there")

    def packets(self, process: Process) -> int:
        return sum(int(line.split()[0]) for line in self._listed(process))

    def _listed(self, process: Process) -> list[str]:
        rules = process.in_network("iptables", "--wait", "--list", "--numeric", "--verbose", "--exact")
        return [line for line in rules.splitlines() if self._name in line]


class _Killed(Mechanism):
    def start(self) -> None:
        for each in self._containers:
            Process(self._site, each).signal("SIGKILL")

    def proof(self) -> str:
        return "containerd sent SIGKILL"


class _Deleted(Mechanism):
    def __init__(self, site: Site, containers: list[TrackedContainer], grace: int | None) -> None:
        super().__init__(site, containers)
        self._grace = grace

    def start(self) -> None:
        for each in self._containers:
            options = {"gracePeriodSeconds": self._grace, "preconditions": {"uid": each.pod.metadata.uid}}
            self._site.kube.request("DELETE", each.path, options)

    def proof(self) -> str:
        return require_leaving(self._containers)


class Paused(OnNodes):
    def _apply(self, process: Process) -> None:
        process.signal("SIGSTOP")

    def proof(self) -> str:
        for process in self._started:
            if (state := process.state()) != "T":
                raise NotYet(f"its process is in the state {state}")
        return "the node shows its process as stopped"

    def _lift(self, process: Process) -> None:
        process.signal("SIGCONT")


class _Partitioned(OnNodes):
    in_sandbox = True

    def __init__(self, site: Site, containers: list[TrackedContainer], addresses: list[str]) -> None:
        super().__init__(site, containers)
        self._address, listed = addresses[0], ",".join(addresses)
        self._wall = Firewall(("OUTPUT", "-d", listed, "-j", "DROP"), ("INPUT", "-s", listed, "-j", "DROP"))

    def _apply(self, process: Process) -> None:
        self._wall.put_up(process)

    def proof(self) -> str:
        for process in self._started:
            if (outcome := process.in_network("bash", "-c", _CONNECT, self._address).strip()) != _TIMED_OUT:
                raise NotYet(f"a connection to the API server ends with: {outcome}")
        dropped = sum(map(self._wall.packets, self._started))
        if not dropped:
            raise NotYet("no packet has been dropped")
        return f"a connection from the Pod to the API server times out, and {dropped} packets were dropped"

    def _lift(self, process: Process) -> None:
        self._wall.take_down(process)


class _Delayed(OnNodes):
    in_sandbox = True

    def __init__(self, site: Site, containers: list[TrackedContainer], seconds: float) -> None:
        super().__init__(site, containers)
        self._delay = f"{seconds * 1000:.0f}ms"

    def _apply(self, process: Process) -> None:
        process.in_network("tc", "qdisc", "add", "dev", "eth0", "root", "netem", "delay", self._delay)

    def proof(self) -> str:
        if not all(map(self._is_delayed, self._started)):
            raise NotYet("its network has no netem queue")
        return f"its packets leave through a netem queue of {self._delay}"

    def _lift(self, process: Process) -> None:
        if self._is_delayed(process):
            process.in_network("tc", "qdisc", "delete", "dev", "eth0", "root")

    def _is_delayed(self, process: Process) -> bool:
        return "netem" in process.in_network("tc", "qdisc", "show", "dev", "eth0")


class _Stressed(OnNodes):
    def __init__(self, site: Site, containers: list[TrackedContainer], workers: int) -> None:
        super().__init__(site, containers)
        self._workers = workers
        self._name = f"agonize-stress-{secrets.token_hex(4)}"

    def _apply(self, process: Process) -> None:
        process.on_node("bash", "-c", _BURN, process.pid, str(self._workers), self._name, str(LONGEST_EFFECT))

    def proof(self) -> str:
        for process in self._started:
            if (spinning := sum("(bash) R" in line for line in self._named(process))) < self._workers:
                raise NotYet(f"{spinning} of {self._workers} workers spin")
        return f"{self._workers} workers spin in its cgroup"

    def _lift(self, process: Process) -> None:
        if left := [line.split()[0] for line in self._named(process)]:
            process.on_node("bash", "-c", 'kill -KILL "$@" || true', "kill", *left)
            raise NotYet(f"{len(left)} processes of the workers are left")

    def _named(self, process: Process) -> list[str]:
        return process.on_node("sh", "-c", _NAMED, self._name).splitlines()

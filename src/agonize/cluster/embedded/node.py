"""A machine that runs Pods: containerd, the kubelet and kube-proxy."""

import json
import shutil
from pathlib import Path

from agonize.cluster.embedded import layout
from agonize.cluster.embedded.cgroups import Cgroup
from agonize.cluster.embedded.layout import API_READY, CONFIG, PROGRAMS, Node, Service, Words, ip, mount
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import add_host_libraries, assembled, python_image
from agonize.cluster.processors import architecture
from agonize.cluster.progress import Progress

_SANDBOX_IMAGE = "agonize.invalid/sandbox:1"
# The kubelet rewrites these, and they are host-wide, so each node gets copies.
_KUBELET_SYSCTLS = (
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
)


def write_config(config: Path, node: Node) -> None:
    folder = config / node.name
    (folder / "cni").mkdir(parents=True)
    (folder / "cni/pods.conflist").write_text(json.dumps(_pod_network(node)))
    (folder / "containerd.toml").write_text(_containerd(node))
    (folder / "kubelet.json").write_text(json.dumps(_kubelet(node)))
    (folder / "on").write_text("1")


def setup(node: Node, peers: list[Node], cgroup: Cgroup) -> list[Words]:
    return [
        mount("--make-rprivate", "/"),
        *_network(node, peers),
        mount("-t", "proc", "proc", "/proc"),
        ["cp", CONFIG / node.name / "on", "/proc/sys/net/ipv4/ip_forward"],
        *_disk(node),
        *_private_sysctls(),
        *_cgroup_mounts(cgroup),
        mount("-o", "remount,bind,ro", "/"),
        mount("--make-rshared", "/"),
    ]


def services(node: Node) -> list[Service]:
    config = CONFIG / node.name
    identity = [f"--kubeconfig={CONFIG}/kubeconfig", f"--hostname-override={node.name}"]
    kubelet: Words = [PROGRAMS / "bin/kubelet", *identity, f"--config={config}/kubelet.json"]
    proxy: Words = [
        PROGRAMS / "bin/kube-proxy",
        *identity,
        "--proxy-mode=iptables",
        f"--cluster-cidr={layout.POD_NETWORK}",
        f"--bind-address={node.address}",
        "--conntrack-max-per-core=0",  # that limit is host-wide
    ]
    return [
        Service("containerd", ["containerd", f"--config={config}/containerd.toml"]),
        Service("kubelet", [*kubelet, f"--node-ip={node.address}"], needs=[API_READY, layout.CONTAINERD_SOCKET]),
        Service("kube-proxy", proxy, needs=[API_READY]),
    ]


def _network(node: Node, peers: list[Node]) -> list[Words]:
    # Until the node mounts its own /proc, process 1 is the control plane's.
    control_plane = "/proc/1/ns/net"
    return [
        ip("link set lo up"),
        ip(f"link add eth0 address {node.mac} type veth peer name {node.name} netns {control_plane}"),
        ["nsenter", f"--net={control_plane}", *ip(f"link set {node.name} master bridge0 up")],
        ip(f"address add {node.address}/24 dev eth0"),
        ip("link set eth0 up"),
        # Service addresses need some route before kube-proxy can rewrite them. The rest has none.
        ip(f"route add {layout.SERVICE_NETWORK} via {layout.CONTROL_PLANE_ADDRESS}"),
        *layout.pod_routes(peer for peer in peers if peer != node),
    ]


def _disk(node: Node) -> list[Words]:
    run = node.disk / "run"
    shared = run / layout.SHARED.relative_to("/run")
    return [
        ["rm", "-rf", "--one-file-system", run],
        ["mkdir", "-p", node.disk / "lib", node.disk / "log", run / "tmp", run / "sysctl", shared],
        mount("--bind", node.disk / "lib", "/var/lib"),
        mount("--bind", node.disk / "log", "/var/log"),
        mount("--rbind", layout.SHARED, shared),
        mount("--rbind", run, "/run"),
    ]


def _private_sysctls() -> list[Words]:
    steps = [
        mount("--bind", "/proc/sys", "/proc/sys"),
        mount("--bind", "/proc/sys/net", "/proc/sys/net"),
        mount("-o", "remount,bind,ro", "/proc/sys"),
    ]
    for name in _KUBELET_SYSCTLS:
        real, copy = Path("/proc/sys", name), Path("/run/sysctl", name.replace("/", "."))
        if real.exists():
            steps += [["cp", real, copy], mount("--bind", copy, real)]
    return steps


def _cgroup_mounts(cgroup: Cgroup) -> list[Words]:
    """Mounted afresh, the hierarchies show the node's own group as their root."""
    steps: list[Words] = [
        ["umount", "--no-mtab", "--lazy", "/sys"],
        mount("-t", "sysfs", "-o", "ro", "sysfs", "/sys"),
    ]
    if not cgroup.hierarchies[0].controllers:
        return [*steps, mount("-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")]
    steps.append(mount("-t", "tmpfs", "tmpfs", "/sys/fs/cgroup"))
    for hierarchy in cgroup.hierarchies:
        folder = Path("/sys/fs/cgroup", Path(hierarchy.mount).name)
        steps += [["mkdir", folder], mount("-t", "cgroup", "-o", hierarchy.controllers, "cgroup", folder)]
    return steps


def _pod_network(node: Node) -> dict[str, object]:
    addresses = {
        "type": "host-local",
        "dataDir": "/run/cni-addresses",
        "subnet": node.pod_network,
        "routes": [{"dst": "0.0.0.0/0"}],
    }
    plugins = [
        {"type": "ptp", "ipam": addresses},
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ]
    return {"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}


def _containerd(node: Node) -> str:
    return f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{_SANDBOX_IMAGE}"
restrict_oom_score_adj = true  # a lower score needs CAP_SYS_RESOURCE
disable_apparmor = true  # loading a profile would change the host
disable_hugetlb_controller = true

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{PROGRAMS}/lib/cni"
conf_dir = "{CONFIG / node.name}/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{ BinaryName = "{PROGRAMS}/bin/runc" }}
"""


def _kubelet(node: Node) -> dict[str, object]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{layout.CONTAINERD_SOCKET}",
        "tlsCertFile": f"{CONFIG}/{node.name}.crt",
        "tlsPrivateKeyFile": f"{CONFIG}/{node.name}.key",
        "authentication": {"x509": {"clientCAFile": f"{CONFIG}/ca.crt"}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [layout.CONTROL_PLANE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",  # look-ups stay inside
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "failSwapOn": False,
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "featureGates": {
            # Tolerates limits and sysctls that cannot be set.
            "KubeletInUserNamespace": True,
            # Without cgroups per QoS class, it crashes the kubelet when a Pod with CPU limits is killed.
            "InPlacePodVerticalScaling": False,
        },
        # A full disk must not evict Pods, and an image that was collected could not be pulled again.
        "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
    }


def base_images(progress: Progress) -> list[Archive]:
    """The two that other clusters pull: the Pod sandbox, and Python for the game server."""
    return [assembled("sandbox-1", _SANDBOX_IMAGE, _sandbox), python_image(progress, architecture())]


def _sandbox(root: Path) -> list[str]:
    sleep = Path(shutil.copy("/bin/sleep", root / "usr/local/bin"))
    add_host_libraries(root, [sleep])
    return ["sleep", "infinity"]

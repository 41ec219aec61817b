"""The machine that holds the bridge, etcd, the API server, its controllers and DNS. It has no route out."""

import os
import sys
from pathlib import Path

from agonize.cluster.embedded import layout
from agonize.cluster.embedded.layout import API_READY, CONFIG, PROGRAMS, Node, Service, Words, ip, mount
from agonize.cluster.processors import usable_cores, usable_memory

_KUBECONFIG = f"--kubeconfig={CONFIG}/kubeconfig"
_CLIENT_FLAGS = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400"]
_AMPLE_MEMORY = 8e9


def garbage_collection() -> dict[str, str]:
    """With Go's default it takes a quarter of the API server's time. Where there is memory, that is spent instead."""
    memory = usable_memory()
    usual = "400" if memory >= _AMPLE_MEMORY else "100"
    return {"GOGC": os.environ.get("GOGC") or usual, "GOMEMLIMIT": str(int(memory / 3))}


def write_config(config: Path) -> None:
    # `local` answers for localhost, which a sidecar asks for if it finds /etc/hosts being rewritten.
    # `loadbalance` shuffles addresses, as kubeadm's does. Agones's clients only ever try the processor that is first.
    (config / "Corefile").write_text(
        f""".:53 {{
    errors
    local
    loadbalance
    kubernetes cluster.local in-addr.arpa {{
        kubeconfig {CONFIG}/kubeconfig agonize
        pods insecure
    }}
}}
"""
    )


def setup(folder: Path, programs: Path, etcd: Path, distribution: Path, nodes: list[Node]) -> list[Words]:
    # Built aside and then moved, since what is bound into it may itself lie under /run.
    staging = folder / "run"
    shares = {layout.STATE: folder, layout.PROGRAMS: programs, layout.ETCD: etcd, layout.DISTRIBUTION: distribution}
    targets = {staging / inside.relative_to("/run"): outside for inside, outside in shares.items()}
    return [
        mount("--make-rprivate", "/"),
        mount("-t", "proc", "proc", "/proc"),
        ["mkdir", staging],
        mount("-t", "tmpfs", "-o", "mode=755,size=100%", "tmpfs", staging),
        ["mkdir", "-p", *targets],
        *(mount("--bind", outside, target) for target, outside in targets.items()),
        mount("--move", staging, "/run"),
        ip("link set lo up"),
        ip("link add bridge0 address 02:77:00:00:01:00 type bridge"),
        ip(f"address add {layout.CONTROL_PLANE_ADDRESS}/24 dev bridge0"),
        ip("link set bridge0 up"),
        *layout.pod_routes(nodes),
    ]


def services(port: int, listener: int) -> list[Service]:
    proxy = Path(__file__).with_name("api_proxy.py")
    etcd: Words = [layout.ETCD / "etcd", "--data-dir=/run/etcd", "--logger=zap", "--log-level=warn"]
    # A single member elects itself after one time-out, which by default is a second.
    etcd += ["--heartbeat-interval=20", "--election-timeout=100"]
    # Its files are in memory. 10,000 servers write more than the default 2 GB between two compactions.
    etcd += ["--unsafe-no-fsync", f"--quota-backend-bytes={8 << 30}"]
    controllers: Words = [
        PROGRAMS / "bin/kube-controller-manager",
        _KUBECONFIG,
        *_CLIENT_FLAGS,
        f"--root-ca-file={CONFIG}/ca.crt",
        f"--service-account-private-key-file={CONFIG}/service-accounts.key",
        "--flex-volume-plugin-dir=/run/volume-plugins",
    ]
    # A Go program's idle threads spin in search of work, which on a small machine costs more than they bring.
    modest: Words = ["env", f"GOMAXPROCS={max(1, usable_cores() // 2)}"]
    return [
        Service("etcd", [*modest, *etcd]),
        Service("apiserver", _api_server(port)),
        Service("api-proxy", [sys.executable, "-I", "-S", proxy, str(listener), str(port)], inherits=[listener]),
        Service("controller-manager", [*modest, *controllers], needs=[API_READY]),
        Service(
            "scheduler", [*modest, PROGRAMS / "bin/kube-scheduler", _KUBECONFIG, *_CLIENT_FLAGS], needs=[API_READY]
        ),
        Service("coredns", [PROGRAMS / "bin/coredns", "-conf", CONFIG / "Corefile"], needs=[API_READY]),
    ]


def _api_server(port: int) -> Words:
    return [
        PROGRAMS / "bin/kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={layout.CONTROL_PLANE_ADDRESS}",
        f"--secure-port={port}",
        f"--service-cluster-ip-range={layout.SERVICE_NETWORK}",
        "--authorization-mode=RBAC",
        "--allow-privileged",
        f"--client-ca-file={CONFIG}/ca.crt",
        f"--tls-cert-file={CONFIG}/apiserver.crt",
        f"--tls-private-key-file={CONFIG}/apiserver.key",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        f"--service-account-key-file={CONFIG}/service-accounts.key",
        f"--service-account-signing-key-file={CONFIG}/service-accounts.key",
        "--kubelet-preferred-address-types=InternalIP",
        f"--kubelet-certificate-authority={CONFIG}/ca.crt",
        f"--kubelet-client-certificate={CONFIG}/admin.crt",
        f"--kubelet-client-key={CONFIG}/admin.key",
        # Allocation is an aggregated API. With no kube-proxy here, it and webhooks are reached by endpoint.
        "--enable-aggregator-routing",
        f"--requestheader-client-ca-file={CONFIG}/front-proxy-ca.crt",
        "--requestheader-allowed-names=front-proxy",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        f"--proxy-client-cert-file={CONFIG}/front-proxy.crt",
        f"--proxy-client-key-file={CONFIG}/front-proxy.key",
        # So that the watch cache gets a fairer share of a busy processor.
        "--feature-gates=ConcurrentWatchObjectDecode=true",
    ]

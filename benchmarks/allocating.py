"""The allocation rate of our load, while it is recorded, beside that of upstream's own load client.

The first argument is that client: Agones's `allocationload`. The others are passed to `agonize`. Exits 1 on a miss.
"""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

import trustme
from at_scale import measurements, verdict
from start_up import agonize

_ADDRESSES = "--output=jsonpath={.items[*].status.addresses[?(@.type=='InternalIP')].address}"


def values_with_a_certificate(file: Path) -> Path:
    """Upstream's client insists that the allocator's certificate names the address, and the chart's names none."""
    authority = trustme.CA()
    leaf = authority.issue_cert(*agonize("exec", "kubectl", "get", "nodes", _ADDRESSES).split())
    pems = {"tlsCert": leaf.cert_chain_pems[0], "tlsKey": leaf.private_key_pem}
    allocator = {"generateTLS": False} | {name: pem.bytes().decode() for name, pem in pems.items()}
    file.write_text(json.dumps({"agones": {"allocator": allocator}}))
    return file


def main(client: str, build: list[str]) -> int:
    os.environ["LOAD_CLIENT"] = str(Path(client).resolve())
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        try:
            agonize("up", *build)
            agonize("up", *build, f"--values={values_with_a_certificate(Path(folder, 'values.yaml'))}")
            agonize("run", str(Path(__file__).with_name("allocating_trial.py")), f"--out={out}")
        finally:
            agonize("down")
        rates = {name: [value for each, value in measurements(out) if each == name] for name in ("upstream", "ours")}
    for name, values in rates.items():
        print(f"Allocations a second, {name}: {', '.join(f'{each:.0f}' for each in values)}")
    ratio = statistics.median(rates["ours"]) / statistics.median(rates["upstream"])
    print(f"Ours reached {ratio:.2f} times upstream's; target 1: {verdict(ratio >= 1)}")
    return 0 if ratio >= 1 else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))

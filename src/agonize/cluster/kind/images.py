"""Loading images into kind's nodes.

`kind load` cannot read the configuration of a containerd that is newer than itself. It also imports every platform
that an archive's index names, while Docker's containerd image store saves the content of only one.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.docker import docker
from agonize.cluster.images.archive import Archive
from agonize.errors import Unavailable


def load_archive(archive: Archive, nodes: Sequence[str], scratch: Path) -> None:
    # Older node images take no compressed archive.
    with archive.uncompressed() as content, tempfile.TemporaryFile(dir=scratch) as plain:
        shutil.copyfileobj(content, plain, 1 << 20)
        plain.flush()
        for node in nodes:
            os.lseek(plain.fileno(), 0, os.SEEK_SET)
            try:
                ctr = ["ctr", "--namespace=k8s.io", "images", "import", *_snapshotter_option(node), "-"]
                run(["docker", "exec", "--privileged", "--interactive", node, *ctr], timeout=900, stdin=plain)
            except CommandFailed as error:
                is_full = "no space left" in error.complaint
                advice = "Free some of Docker's disk." if is_full else "`agonize down` starts afresh."
                raise Unavailable(f"{node} could not load {archive.path}: {error.complaint}\n{advice}") from None


def _snapshotter_option(node: str) -> list[str]:
    """A node changes it as it boots, where overlayfs does not work: on ZFS, for one."""
    configuration = docker("exec", node, "cat", "/etc/containerd/config.toml")
    named = re.search(r"""^\s*snapshotter\s*=\s*["']([\w.-]+)""", configuration, re.MULTILINE)
    return [f"--snapshotter={named[1]}"] if named else []

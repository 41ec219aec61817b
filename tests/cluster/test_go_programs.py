import zipfile
from dataclasses import replace
from subprocess import check_output
from unittest.mock import MagicMock

import pytest

from agonize.cluster import go_programs
from agonize.cluster.go_programs import ETCD, KWOK, GoProgram
from agonize.errors import Unavailable

PROGRESS = MagicMock()


@pytest.mark.parametrize(("version", "used"), [(KWOK.version, True), ("0.5.1", False)])
def test_one_on_the_path_is_used_if_it_is_the_pinned_one(tmp_path, monkeypatch, version, used):
    (tmp_path / "kwok").write_text(f"#!/bin/sh\necho kwok version v{version} go1.26.0")
    (tmp_path / "kwok").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(go_programs, "cached", lambda name, fill: tmp_path / "cache")

    assert (KWOK.obtain(PROGRESS) == tmp_path / "kwok") == used


@pytest.mark.compiles
@pytest.mark.parametrize("program", [KWOK, ETCD], ids=str)
def test_the_pinned_one_is_obtained(program):
    assert program.version in check_output([program.obtain(PROGRESS), "--version"], text=True)


@pytest.mark.compiles
def test_a_module_with_replace_lines_builds_unless_it_is_not_the_pinned_one(tmp_path, monkeypatch):
    module = "module example.com/hello\ngo 1.21\nreplace example.com/other => ../other\n"
    (served := tmp_path / "proxy/example.com/hello/@v").mkdir(parents=True)
    (served / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (served / "v1.0.0.mod").write_text(module)
    with zipfile.ZipFile(served / "v1.0.0.zip", "w") as archive:
        for name, text in {"go.mod": module, "go.sum": "", "main.go": "package main\nfunc main() {}"}.items():
            archive.writestr(f"example.com/hello@v1.0.0/{name}", text)
    settings = {"GOPROXY": (tmp_path / "proxy").as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    for name, value in (settings | {"GOMODCACHE": str(tmp_path / "modules")}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(go_programs, "cached", lambda name, fill: fill(tmp_path) or tmp_path)
    hello = GoProgram("hello", "1.0.0", "example.com/hello", "", ("h1:",))

    assert check_output([hello.obtain(PROGRESS)]) == b""
    with pytest.raises(Unavailable, match=r"served another hello 1\.0\.0"):
        replace(hello, hashes=("h1:another",)).obtain(PROGRESS)

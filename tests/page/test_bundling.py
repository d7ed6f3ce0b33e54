"""The build's fetch of xterm.js, with a stand-in for npm. CI's install from a git URL runs the real one."""

import base64
import hashlib
import os
import tarfile

import pytest

import hatch_build


@pytest.fixture
def tarball(scratch, monkeypatch):
    """What `npm pack` gives, and the one package that is pinned."""
    (scratch / "a.mjs").write_text("code")
    with tarfile.open(path := scratch / "a.tgz", "w:gz") as archive:
        archive.add(scratch / "a.mjs", "package/a.mjs")
    (scratch / "npm").write_text(f'#!/bin/sh\n[ "$1" = --version ] || cp {path} .\n')
    (scratch / "npm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{scratch}:{os.environ['PATH']}")
    pin = base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()
    monkeypatch.setattr(hatch_build, "PACKAGES", {"a@1": (pin, {"a.mjs": "a.js"})})
    return path


def test_files_are_fetched_again_only_if_they_or_the_pin_changed(scratch, tarball):
    vendor = scratch / "vendor"
    assert not hatch_build.is_fetched(vendor)
    hatch_build.fetch(vendor)
    assert hatch_build.is_fetched(vendor)

    (vendor / "a.js").write_text("edited")
    assert not hatch_build.is_fetched(vendor)
    hatch_build.fetch(vendor)
    assert (vendor / "a.js").read_text() == "code"

    hatch_build.PACKAGES["a@2"] = hatch_build.PACKAGES.pop("a@1")
    assert not hatch_build.is_fetched(vendor)


def test_another_tarball_or_none_stops_the_build(scratch, tarball):
    tarball.write_bytes(tarball.read_bytes() + b"\0")
    with pytest.raises(RuntimeError, match="does not have its pinned sha512"):
        hatch_build.fetch(scratch / "vendor")
    tarball.unlink()
    with pytest.raises(RuntimeError, match="npm could not fetch a@1"):
        hatch_build.fetch(scratch / "vendor")
    assert not (scratch / "vendor").exists()


def test_node_is_a_build_dependency_only_where_npm_does_not_run(scratch, tarball):
    hook = hatch_build.GeneratingHook(str(scratch), {}, None, None, str(scratch), "wheel")
    assert hook.dependencies() == []
    (scratch / "npm").write_text("#!/bin/sh\nexit 127\n")
    assert hook.dependencies() == [hatch_build.NODE]

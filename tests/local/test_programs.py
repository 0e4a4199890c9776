import pytest

from kubestage.local import LocalError, programs


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def install(folder, name, version_line):
        path = tmp_path / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\necho {version_line}\n")
        path.chmod(0o755)
        return path

    programs.find.cache_clear()
    yield install
    programs.find.cache_clear()


@pytest.mark.parametrize(
    ("version", "is_used"), [("3.5.12", False), ("3.5.13", True), ("3.10.0", True)]
)
def test_path_is_preferred_when_new_enough(install, version, is_used):
    on_path = install("path", "etcd", f"etcd Version: {version}")
    fetched = install("kubestage/programs/bin", "etcd", "etcd Version: 3.5.16")
    assert programs.find("etcd") == (on_path if is_used else fetched)


def test_a_wrong_release_is_explained(install):
    install("path", "kube-apiserver", "Kubernetes v1.35.0")
    with pytest.raises(LocalError, match=r"kube-apiserver \(1.34 or later, below 1.35\).*install"):
        programs.require("kube-apiserver")

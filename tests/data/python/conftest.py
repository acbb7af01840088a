import os

import pytest
from servers import KEY_ID, SECRET, proxy_of, running_minio


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """An empty folder, with a home and a cache of its own, and none of the user's credentials or proxies."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("AWS_", "HF_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SSLRUN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SSLRUN_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def proxy(minio, workspace, monkeypatch):
    """Every run then reaches MinIO through this. It is not told the region, which is not the default."""
    with proxy_of(minio) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        yield server

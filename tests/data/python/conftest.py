import os

import pytest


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

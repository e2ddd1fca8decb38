"""Downloads, against a mock hub on loopback."""

import contextlib
import hashlib
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from spanloom import Tokenizer
from support import command

NAME = "owner/model"


def files(word):
    model = {"type": "WordLevel", "vocab": {"?": 0, "_": 1, word: 2}, "unk_token": "?"}
    return {"tokenizer.json": json.dumps({"model": model}), "tokenizer_config.json": '{"pad_token": "_"}'}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.command, self.path, self.headers["Authorization"]))
        status, headers, body = hub.fault(self) or self.look_up(hub)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def look_up(self, hub):
        *_, revision, file = self.path.split("/")
        commit = hub.refs.get(revision, revision)
        if f"/{NAME}/" not in self.path:
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        if commit not in hub.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if file not in hub.commits[commit]:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        body = hub.commits[commit][file].encode()
        return 200, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha1(body).hexdigest()}"'}, body

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests, server.fault = f"http://127.0.0.1:{server.server_port}", [], lambda request: None
        server.refs, server.commits = (
            {"main": "b" * 40, "v1": "a" * 40},
            {"a" * 40: files("old"), "b" * 40: files("new")},
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING")) or name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)
    with serve() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        yield server


def word(**options):
    return Tokenizer.from_pretrained(NAME, **options).id_to_token(2)


def test_the_cache_is_shared_and_used(hub, tmp_path):
    assert Tokenizer.from_pretrained(NAME).pad_id == 1
    path = huggingface_hub.hf_hub_download(NAME, "tokenizer.json", cache_dir=tmp_path / "hub", local_files_only=True)
    assert Tokenizer.from_file(path).id_to_token(2) == "new"
    hub.requests.clear()
    assert (word(), [method for method, *_ in hub.requests]) == ("new", ["HEAD"])


def test_revisions(hub):
    assert [word(revision="v1"), word(), word(revision="a" * 40)] == ["old", "new", "old"]
    hub.refs["main"] = "a" * 40
    assert word() == "old"
    with pytest.raises(FileNotFoundError, match='no revision "v9"'):
        word(revision="v9")


def test_offline(hub, monkeypatch):
    with pytest.raises(FileNotFoundError, match="offline"):
        word(local_files_only=True)
    word()
    hub.fault = lambda request: (503, {}, b"")
    assert word() == "new"
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (word(), hub.requests) == ("new", [])


def test_an_older_model(hub):
    hub.commits["b" * 40] = {"vocab.txt": "[UNK]\n[CLS]\nnew\n[SEP]\n"}
    assert word() == word(local_files_only=True) == "new"


def test_the_token_goes_to_the_hub_alone(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    with serve() as storage:
        moved = {"old-name": lambda path: path.replace("old-name", NAME), "owner": lambda path: storage.url + path}
        hub.fault = lambda request: (307, {"Location": moved[request.path.split("/")[1]](request.path)}, b"")
        assert Tokenizer.from_pretrained("old-name").id_to_token(2) == "new"
    assert {token for *_, token in hub.requests} == {"Bearer secret"}
    assert {token for *_, token in storage.requests} == {None}


def test_a_proxy_is_used(hub, monkeypatch):
    with serve() as proxy:
        Handler.do_CONNECT, proxy.fault = Handler.do_GET, lambda request: (403, {}, b"")
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        with pytest.raises(OSError):
            word()
        assert proxy.requests and not hub.requests
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert word() == "new"


@pytest.mark.parametrize(
    ("reply", "mention"),
    [
        ((401, {"X-Error-Code": "RepoNotFound"}, b""), "check the name.*HF_TOKEN"),
        ((403, {"X-Error-Code": "GatedRepo"}, b""), "gated; accept its terms"),
        ((404, {}, b""), "check the name"),
        ((429, {}, b""), "wait"),
        ((500, {}, b""), "try again"),
        ((302, {"Location": "/again"}, b""), "redirects"),
        ((200, {"X-Repo-Commit": "b" * 40, "Content-Length": 999}, b'{"model"'), "could not download"),
    ],
)
def test_faults_are_explained_and_leave_nothing(hub, tmp_path, reply, mention):
    hub.fault = lambda request: reply
    with pytest.raises(OSError, match=f"{NAME}.*{mention}"):
        word()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
    hub.fault = lambda request: None
    assert word() == "new"


def test_a_passing_fault_is_waited_out(hub):
    hub.fault = lambda request: (503, {}, b"") if len(hub.requests) in (1, 4) else None
    assert word() == "new"


def test_processes_at_once(hub):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: command("decode", "-m", NAME, "2").stdout, range(4))) == {"new\n"}


def test_a_pause_that_the_hub_asks_for_is_kept(hub):
    start = time.monotonic()
    hub.fault = lambda request: (
        (429, {"RateLimit": '"resolvers";r=0;t=2'}, b"") if time.monotonic() < start + 1.5 else None
    )
    assert word() == "new"


def test_settings_are_read_as_huggingface_hub_reads_them(hub, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "secret")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", "${HOME}/a")
    monkeypatch.setenv("HTTPS_PROXY", hub.url)
    assert word(token=False) == "new" and {request[2] for request in hub.requests} == {None}
    assert word(token=True, cache_dir="~/b") == "new" and hub.requests[-1][2] == "Bearer secret"
    assert all((tmp_path / name / "models--owner--model").is_dir() for name in "ab")
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", "1")
    with pytest.raises(OSError, match="offline"):
        word(revision="v1")

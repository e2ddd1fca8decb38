"""Downloads, against a mock hub on loopback."""

import contextlib
import hashlib
import json
import os
import threading
import time
import urllib.parse
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
from spanloom import Tokenizer
from support import command

NAME = "owner/model"
Request = namedtuple("Request", "method path token")


def files(word):
    model = {"type": "WordLevel", "vocab": {"?": 0, "_": 1, word: 2}, "unk_token": "?"}
    return {"tokenizer.json": json.dumps({"model": model}), "tokenizer_config.json": '{"pad_token": "_"}'}


class Handler(BaseHTTPRequestHandler):
    """Answers as the hub would, unless the server's `fault` gives another `(status, headers, body)` for the request."""

    def do_GET(self):
        hub = self.server
        hub.requests.append(Request(self.command, self.path, self.headers["Authorization"]))
        status, headers, body = hub.fault(self) or self.look_up(hub)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET
    do_CONNECT = do_GET

    def look_up(self, hub):
        if f"/{NAME}/" not in self.path:
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        route, revision, *rest = urllib.parse.unquote(self.path).split(f"/{NAME}/")[1].split("/")
        commit = hub.refs.get(revision, revision)
        file = "/".join(rest)
        if commit not in hub.commits:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        names = list(hub.commits[commit])
        if route == "revision":
            return 200, {}, json.dumps({"siblings": [{"rfilename": name} for name in names]}).encode()
        inside = [{"type": "file", "path": name} for name in names if name.startswith(f"{file}/")]
        if route == "tree" and inside:
            return 200, {}, json.dumps(inside).encode()
        if file not in names:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        body = hub.commits[commit][file].encode()
        git_hash = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
        return 200, {"X-Repo-Commit": commit, "ETag": f'"{git_hash}"'}, body

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests = []
        server.fault = lambda request: None
        server.refs = {"main": "b" * 40, "v1": "a" * 40}
        server.commits = {"a" * 40: files("old"), "b" * 40: files("new")}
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
    """Loads the model, and returns the token that tells its revisions apart."""
    return Tokenizer.from_pretrained(NAME, **options).id_to_token(2)


def test_the_cache_is_shared_and_used(hub, tmp_path):
    assert Tokenizer.from_pretrained(NAME).pad_id == 1
    path = huggingface_hub.hf_hub_download(NAME, "tokenizer.json", cache_dir=tmp_path / "hub", local_files_only=True)
    assert Tokenizer.from_file(path).id_to_token(2) == "new"
    hub.requests.clear()
    assert word() == "new"
    assert [request.method for request in hub.requests] == ["HEAD"]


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
    assert word() == "new"
    assert hub.requests == []


def test_an_older_model(hub):
    hub.commits["b" * 40] = {"vocab.txt": "[UNK]\n[CLS]\nnew\n[SEP]\n"}
    assert word() == word(local_files_only=True) == "new"


def test_the_token_goes_to_the_hub_alone(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    with serve() as storage:
        moved = {"old-name": lambda path: path.replace("old-name", NAME), "owner": lambda path: storage.url + path}

        def redirect(request):
            owner = request.path.removeprefix("/api/models").split("/")[1]
            return 307, {"Location": moved[owner](request.path)}, b""

        hub.fault = redirect
        assert Tokenizer.from_pretrained("old-name").id_to_token(2) == "new"
    assert {request.token for request in hub.requests} == {"Bearer secret"}
    assert {request.token for request in storage.requests} == {None}


def test_a_proxy_is_used(hub, monkeypatch):
    with serve() as proxy:
        proxy.fault = lambda request: (403, {}, b"")
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        with pytest.raises(OSError):
            word()
        assert proxy.requests
        assert not hub.requests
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
    assert word(token=False) == "new"
    assert {request.token for request in hub.requests} == {None}
    assert word(token=True, cache_dir="~/b") == "new"
    assert hub.requests[-1].token == "Bearer secret"
    assert all((tmp_path / name / "models--owner--model").is_dir() for name in "ab")
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", "1")
    with pytest.raises(OSError, match="offline"):
        word(revision="v1")


CONFIG = "tokenizer_config.json"
TEMPLATES = {"chat_template.jinja": "plain", "additional_chat_templates/tool use.jinja": "with tools"}


def cached_files(home):
    return [path for path in home.rglob("*") if path.is_file()]


def on_file(name, change):
    """A fault that changes the hub's right answer for one file."""
    return lambda request: change(request, *request.look_up(request.server)) if request.path.endswith(name) else None


def lost_after_a_redirect(request, status, headers, body):
    if request.path.startswith("/store/"):
        return 404, {}, b""
    return 302, headers | {"Location": f"/store/{CONFIG}"}, b""


def cut_off(request, status, headers, body):
    """The connection ends early, and nothing in the answer tells how long it should have been."""
    return (200, {"Content-Length": None}, body[:5]) if request.command == "GET" else None


def cut_off_and_unhashed(request, status, headers, body):
    return cut_off(request, status, headers, body) or (200, {}, body)


FAULTS = {
    "bare 404": lambda *_: (404, {}, b""),
    "404 after a redirect": lost_after_a_redirect,
    "503": lambda *_: (503, {}, b""),
    "cut off": cut_off,
    "cut off, no hash": cut_off_and_unhashed,
    "changed": lambda _, status, headers, body: (200, headers, body.replace(b'"_"', b'"?"')),
    "wrong SHA-256": lambda _, status, headers, body: (200, headers | {"X-Linked-ETag": "0" * 64}, body),
    "wrong size": lambda _, status, headers, body: (200, headers | {"X-Linked-Size": 99}, body),
    "login page": lambda *_: (200, {}, b"<!DOCTYPE html><p>Log in"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_a_companion_is_an_error_and_is_not_remembered(hub, tmp_path, fault):
    hub.fault = on_file(CONFIG, FAULTS[fault])
    with pytest.raises(OSError, match=CONFIG):
        word()
    assert cached_files(tmp_path) == []
    hub.fault = lambda request: None
    assert Tokenizer.from_pretrained(NAME).pad_id == 1


@pytest.mark.parametrize("digest", [hashlib.sha1, hashlib.sha256, hashlib.md5])
def test_other_kinds_of_etag(hub, digest):
    hub.fault = on_file(CONFIG, lambda _, status, headers, body: (200, {"ETag": digest(body).hexdigest()}, body))
    assert Tokenizer.from_pretrained(NAME).pad_id == Tokenizer.from_pretrained(NAME, local_files_only=True).pad_id == 1


def test_a_bare_404_is_a_fault_of_a_hub_without_an_api(hub):
    hub.fault = lambda request: (404, {}, b"") if "/api/" in request.path or CONFIG in request.path else None
    with pytest.raises(OSError, match=CONFIG):
        word()


@pytest.mark.parametrize("has_api", [True, False])
def test_a_mirror_whose_404_is_always_bare(hub, tmp_path, has_api):
    def mirror(request):
        is_missing = request.look_up(hub)[0] == 404 or ("/api/" in request.path and not has_api)
        return (404, {}, b"") if is_missing else None

    hub.fault = mirror
    assert Tokenizer.from_pretrained(NAME).pad_id == 1
    assert not list(tmp_path.rglob(".no_exist"))


@pytest.mark.parametrize("failing", ["", CONFIG])
def test_a_partial_copy_does_not_stand_in(hub, tmp_path, failing):
    word()
    next(tmp_path.rglob(CONFIG)).unlink()
    hub.fault = lambda request: (503, {}, b"") if failing in request.path else None
    with pytest.raises(OSError, match="try again"):
        word()


def test_named_chat_templates(hub):
    hub.commits["b" * 40] |= TEMPLATES
    hub.fault = lambda request: (503, {}, b"") if "/api/" in request.path else None
    with pytest.raises(OSError, match="list of files"):
        word()
    with pytest.raises(OSError, match="list of files"):
        word(revision="v1")
    hub.fault = lambda request: None
    for offline in (False, True):
        loaded = Tokenizer.from_pretrained(NAME, local_files_only=offline)
        assert loaded.for_transformers().chat_template == {"default": "plain", "tool use": "with tools"}

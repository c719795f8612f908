"""Downloads, from a stand-in for Hugging Face on loopback, into a cache of the test's own."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from maxmargin.table.sentences.hub import _bar

pytestmark = pytest.mark.slow
FIRST, SECOND = "a" * 40, "b" * 40
CLUSTER = "cluster notes.csv -k 2 --text note --model m -o out.csv --embed"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        hub.requests.append(path)
        if hub.is_down:
            return  # The connection closes without an answer.
        commit = next((each for each in hub.commits if each in path), [*hub.commits][-1])
        files, body = hub.commits[commit], None
        if path.startswith("/api/models/some/tiny"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "some/tiny", "sha": commit, "siblings": siblings}).encode()
        elif path.startswith("/some/tiny/resolve/"):
            body = files.get(path.split("/", 5)[5])
        self.send_response(404 if body is None else 200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body := body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def files_of(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def hub(tiny):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits = {FIRST: files_of(tiny.folder) | {"pytorch_model.bin": b"unwanted"}}
        server.requests, server.is_down = [], False
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, notes, tmp_path):
    """The client reads its settings on import, so each command has a process of its own."""
    notes.to_csv(tmp_path / "notes.csv", index=False)
    settings = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    settings |= {"HF_HOME": str(tmp_path / "cache"), "no_proxy": "127.0.0.1"}
    settings["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.server_port}"

    def run(line, status=0, **more):
        command = [sys.executable, "-m", "maxmargin", *line.split()]
        done = subprocess.run(
            command, cwd=tmp_path, env=settings | more, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr
        return done

    return run


def test_a_model_is_downloaded_once_with_a_notice_and_then_works_offline(hub, run):
    said = run(f"{CLUSTER} some/tiny").stderr
    assert "Downloading some/tiny from Hugging Face, to keep in " in said
    assert "Downloading onnx/model.onnx..." in said
    assert "embedded by some/tiny at aaaaaaa" in said
    assert not any("pytorch" in path for path in hub.requests)
    hub.requests.clear()
    hub.is_down = True
    assert "Downloading" not in run("predict m notes.csv").stderr
    assert hub.requests == []
    assert "embedded by some/tiny at aaaaaaa" in run(f"{CLUSTER} some/tiny").stderr


def test_predict_fetches_the_revision_of_the_fit_and_loading_fetches_nothing(
    hub, run, tiny, tmp_path
):
    assert run(f"{CLUSTER} some/tiny -q").stderr.count("Downloading") == 1
    tiny.write_network(factor=-1)
    hub.commits[SECOND] = files_of(tiny.folder)
    shutil.rmtree(tmp_path / "cache")
    hub.requests.clear()
    assert json.loads(run("inspect m --json").stdout)["sentence_model"]["revision"] == FIRST
    assert hub.requests == []
    done = run("predict m notes.csv --output-column cluster --json")
    assert done.stdout == (tmp_path / "out.csv").read_text()
    assert json.loads(done.stderr)["notes"][0].startswith("Downloading some/tiny")


@pytest.mark.parametrize("settings", [{}, {"HF_HUB_OFFLINE": "1"}])
def test_offline_there_is_one_line_that_says_what_to_do(hub, run, settings):
    hub.is_down = True
    (line,) = run(f"{CLUSTER} auto -q", 2, **settings).stderr.splitlines()
    assert line.startswith("Error: Xenova/all-MiniLM-L6-v2 is not on this machine")
    assert line.endswith("connect once, or name a folder that holds a copy of the model.")


def test_an_unknown_model_or_one_without_onnx_is_refused_before_any_download(hub, run):
    assert "does not offer it (HTTP 404)" in run(f"{CLUSTER} some/other", 2).stderr
    del hub.commits[FIRST]["onnx/model.onnx"]
    assert "not a sentence model in ONNX form" in run(f"{CLUSTER} some/tiny", 2).stderr
    assert not any("resolve" in path for path in hub.requests)


def test_progress_follows_the_foremost_of_the_bars_of_one_file():
    steps = []
    bar = _bar(steps.append)
    with bar(total=200, initial=0) as received, bar(total=200, initial=0) as written:
        for each, count in [(received, 50), (written, 20), (written, 180), (received, 150)]:
            each.update(count)
    assert steps == [250, 750]

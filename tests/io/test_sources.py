import os
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import topicflow as tf

TABLE = b"Title\nid,text\na,cats purr\nb,dogs bark\n"
TOKEN, PASSWORD = "t0ken" + "Value", "pass" + "W0rd"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/redirect/"):
            self.send_response(302)
            self.send_header("Location", self.path if "loop" in self.path else self.path.removeprefix("/redirect"))
            self.end_headers()
            return
        is_allowed = f"token={TOKEN}" in self.path or self.headers["Authorization"] == "Basic dTpwYXNzVzByZA=="
        self.send_response(200 if is_allowed and "denied" not in self.path else 403, f"Refused {self.path}")
        self.send_header("Content-Length", str(len(TABLE) + ("cut" in self.path)))
        self.end_headers()
        self.wfile.write(TABLE)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    "template",
    ["{host}/a b.csv?token={token}&next=/x.txt", "u:{password}@{host}/a.csv", "{host}/redirect/a.csv?token={token}"],
)
def test_url_is_read_without_storing_secrets(address, template, tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICFLOW_CACHE", str(tmp_path / "cache"))
    url = "http://" + template.format(host=address, token=TOKEN, password=PASSWORD)
    result = tf.run({"steps": {"docs": {"use": "read", "path": url}}})
    assert list(result["docs"].ids) == ["a", "b"]
    result.save(tmp_path / "result")
    assert any((tmp_path / "cache").iterdir())
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"The table starts at" in stored
    assert TOKEN.encode() not in stored
    assert PASSWORD.encode() not in stored


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("http://{host}/denied.csv?token={token}", "status 403"),
        ("http://{host}/redirect/denied.csv?token={token}", "status 403"),
        ("http://{host}/redirect/loop.csv?token={token}", "status 302"),
        ("http://u:{password}@{host}/cut.csv", "ended 1 bytes early"),
        ("http://u:{password}@127.0.0.1:port/a.csv?{token}", "port"),
        ("memory://u:{password}@absent/a.csv", "does not exist"),
    ],
)
def test_url_error_has_no_secret(address, template, message):
    with pytest.raises(tf.UserError, match=message) as caught:
        tf.call("read", path=template.format(host=address, token=TOKEN, password=PASSWORD))
    error = caught.value
    while error:
        text = "".join(traceback.format_exception(error, chain=False))
        assert TOKEN not in text
        assert PASSWORD not in text
        error = error.__cause__ or error.__context__


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("ftp://u:p/a?s#s@host/a.csv", "ftp://host/a.csv"),
        ("https://host:8080/@user/a.csv?key=a@b#access=1", "https://host:8080/@user/a.csv"),
        ("zip://a.csv::https://u:p@host/a.zip?key=1", "zip://a.csv::https://host/a.zip"),
        ("data/what?.csv", "data/what?.csv"),
    ],
)
def test_redacted_location_has_no_credentials(location, expected):
    assert tf.Source(location).redacted == expected


def test_subdirectories_are_read_or_named(read_corpus, write_file, tmp_path, monkeypatch):
    for name in ("docs/a.txt", "docs/locked/b.txt", "docs/old/c.txt", "docs/old/topicflow.json", "other/d.txt"):
        write_file(name, "cats purr")
    for name, target in {"linked": "other", "loop": "docs", "broken": "absent"}.items():
        (tmp_path / "docs" / name).symlink_to(tmp_path / target)
    assert read_corpus(tmp_path / "docs/l*ed/*.txt").ids == ["linked/d.txt", "locked/b.txt"]

    def scan_directory(path, scandir=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scan_directory)
    corpus = read_corpus(tmp_path / "docs")
    assert corpus.ids == ["a.txt", "linked/d.txt"]
    assert all(name in corpus.notes for name in ("locked: Permission denied", "old/", "loop", "broken"))

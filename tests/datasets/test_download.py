import hashlib
import io
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

import osrbench
from osrbench import Download, OsrbenchError
from osrbench.contracts import registry
from osrbench.datasets import download as downloads

BODY = np.random.default_rng(0).bytes(400_000)


class Host(BaseHTTPRequestHandler):
    """Serves /<manner>/<file>, misbehaving in that manner."""

    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        _, manner, name = self.path.split("/")
        server, body = self.server, self.server.files[name]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.visits[manner] += 1
        server.starts.append(start)
        status, rest = 206 if start else 200, body[start:]
        if not self.headers["User-Agent"].startswith("osrbench/"):
            self.reply(403)
        elif manner == "html":
            self.reply(200, b"<html>Sign in</html>", Content_Type="text/html")
        elif manner == "empty":
            self.reply(202)
        elif manner == "short":
            self.reply(200, body[:1000])
        elif manner == "cut":
            self.reply(200, body[:1000], len(body))
        elif manner == "wrong":
            self.reply(200, body[::-1])
        elif manner == "no-ranges":
            self.reply(200, body[:1000] if server.visits[manner] == 1 else body, len(body))
        elif manner == "signed":
            self.reply(303, Location=f"/token{server.visits[manner]}/{name}")
        elif manner.startswith("token"):  # works once, and drops the connection
            expired = server.visits[manner] > 1
            self.reply(403) if expired else self.reply(status, rest[:70_000], len(rest))
        else:
            self.reply(416) if start >= len(body) else self.reply(status, rest)


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setattr(downloads, "RETRY_SECONDS", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files, server.visits, server.starts = {}, Counter(), []

        def offer(*manners, name="file.bin", body=BODY):
            server.files[name] = body
            urls = tuple(f"http://127.0.0.1:{server.server_port}/{m}/{name}" for m in manners)
            return Download(name, urls, len(body), f"sha256:{hashlib.sha256(body).hexdigest()}")

        server.offer = offer
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


BAD = ["html", "empty", "short", "cut", "wrong"]


@pytest.mark.parametrize("manner", BAD)
def test_a_bad_reply_moves_on_to_the_next_mirror(host, tmp_path, manner):
    downloads.download([[host.offer(manner, "good")]], tmp_path)
    assert contents(tmp_path) == {"file.bin": BODY}


@pytest.mark.parametrize("manner", BAD)
def test_without_a_good_mirror_nothing_is_kept_and_the_manual_way_is_given(host, tmp_path, manner):
    file = host.offer(manner)
    with pytest.raises(OsrbenchError, match="manually") as error:
        downloads.download([[file]], tmp_path)
    assert str(tmp_path) in str(error.value)
    assert f"file.bin  {file.urls[0]}" in str(error.value)
    assert contents(tmp_path) == {}


def test_dropped_connections_resume_from_the_original_address(host, tmp_path):
    downloads.download([[host.offer("signed")]], tmp_path)
    assert contents(tmp_path) == {"file.bin": BODY}
    assert sorted(set(host.starts)) == list(range(0, 400_000, 70_000))


def test_a_host_without_ranges_starts_again(host, tmp_path):
    downloads.download([[host.offer("no-ranges")]], tmp_path)
    assert contents(tmp_path) == {"file.bin": BODY}


@pytest.mark.parametrize(
    ("left", "starts"), [(BODY[:500], [500]), (BODY, [400_000]), (b"junk", [4, 0])], ids="abc"
)
def test_what_an_earlier_run_left_is_resumed_or_dropped(host, tmp_path, left, starts):
    (tmp_path / ".file.bin.part").write_bytes(left)
    downloads.download([[host.offer("good")]], tmp_path)
    assert (contents(tmp_path), host.starts) == ({"file.bin": BODY}, starts)


def test_an_archive_without_a_checksum_is_checked_by_its_crcs(host, tmp_path):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as zipped:
        zipped.writestr("a.txt", "original")
    body = stream.getvalue().replace(b"original", b"ORIGINAL")
    broken = replace(host.offer("good", name="all.zip", body=body), checksum=None)
    downloads.download([[broken], [host.offer("good")]], tmp_path)
    assert contents(tmp_path) == {"file.bin": BODY}


@pytest.mark.parametrize(
    ("name", "tables", "image"),
    [
        ("pad-ufes-20", {"metadata.csv": "img_id,diagnostic,patient_id\nx.png,BCC,1"}, "x.png"),
        ("ham10000", {"HAM10000_metadata": "image_id,dx,lesion_id\nx,nv,1"}, "x.jpg"),
        (
            "isic2019",
            {
                "ISIC_2019_Training_GroundTruth.csv": "image,MEL,NV,BCC,AK,BKL,DF,VASC,SCC\n"
                "x,1,0,0,0,0,0,0,0",
                "ISIC_2019_Training_Metadata.csv": "image,lesion_id\nx,",
            },
            "x.jpg",
        ),
    ],
)
def test_a_missing_dataset_is_announced_and_downloaded_once(
    host, tmp_path, monkeypatch, capsys, name, tables, image
):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as zipped, zipped.open(f"part/{image}", "w") as file:
        Image.new("RGB", (8, 8)).save(file, "PNG")
    files = [host.offer("good", name=n, body=text.encode()) for n, text in tables.items()]
    files.append(host.offer("html", "signed", name="images.zip", body=stream.getvalue()))
    dataset = registry.load("dataset", name)
    monkeypatch.setattr(dataset, "sources", [files])
    monkeypatch.setattr(dataset, "size", 1)
    with pytest.raises(OsrbenchError, match="OSRBENCH_OFFLINE"):
        osrbench.fetch_data(name, tmp_path)
    assert not host.visits

    monkeypatch.delenv("OSRBENCH_OFFLINE")
    assert osrbench.fetch_data(name, tmp_path) == tmp_path / name
    said = capsys.readouterr().err
    assert said.index("MB") < said.index(dataset.licence) < said.index("images.zip")
    host.visits.clear()
    osrbench.fetch_data(name, tmp_path)
    assert (osrbench.check_data(name, tmp_path).copy, host.visits) == ("official", {})

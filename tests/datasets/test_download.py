import gzip
import hashlib
import io
import os
import socket
import threading
import time
import zipfile
from collections import Counter
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

import osrbench
from osrbench import Download, OsrbenchError
from osrbench.contracts import registry
from osrbench.datasets import download as downloads
from osrbench.datasets import transfer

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

    def do_CONNECT(self):
        self.reply(407)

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
        elif manner == "stalls":
            self.reply(status, body[start:380_000], len(rest))
        elif manner == "unmeasured":
            self.send_response(status)
            self.end_headers()
            self.wfile.write(rest[:150_000])
        elif manner.isdigit() and server.visits[manner] <= 3:
            self.reply(int(manner), b"Later", Content_Type="text/html", **server.advice)
        elif manner == "labelled":
            self.reply(200, body, Content_Encoding="gzip")
        elif manner == "compressed":
            self.reply(200, gzip.compress(body), Content_Encoding="gzip")
        elif manner == "to-file":
            self.reply(302, Location=server.elsewhere)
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
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        server.files, server.visits, server.starts = {}, Counter(), []
        server.waits = []
        monkeypatch.setattr(transfer, "sleep", server.waits.append)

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


BAD = ["html", "empty", "short", "wrong"]


@pytest.mark.parametrize("manner", [*BAD, "cut", "stalls"])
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


def test_a_download_cut_near_its_end_is_kept_and_resumed(host, tmp_path):
    with pytest.raises(OsrbenchError, match="What arrived is kept"):
        downloads.download([[host.offer("stalls", "cut", "short", "html")]], tmp_path)
    assert contents(tmp_path) == {".file.bin.part": BODY[:380_000]}
    host.starts.clear()
    downloads.download([[host.offer("good")]], tmp_path)
    assert (contents(tmp_path), host.starts) == ({"file.bin": BODY}, [380_000])


def test_a_body_of_unstated_length_that_ends_early_is_resumed(host, tmp_path):
    downloads.download([[host.offer("unmeasured")]], tmp_path)
    assert (contents(tmp_path), host.starts) == ({"file.bin": BODY}, [0, 150_000, 300_000])


@pytest.mark.parametrize(
    ("status", "after", "waits"),
    [
        ("429", "7", [7] * 3),
        ("503", "a date", [60] * 3),
        ("503", "soon", [1, 2, 4]),
        ("502", None, [1, 2, 4]),
    ],
)
def test_a_busy_host_is_asked_again_when_it_says(host, tmp_path, status, after, waits):
    after = formatdate(time.time() + 60, usegmt=True) if after == "a date" else after
    host.advice = {"Retry_After": after} if after else {}
    downloads.download([[host.offer(status)]], tmp_path)
    assert contents(tmp_path) == {"file.bin": BODY}
    assert host.waits == pytest.approx(waits, rel=0.2)


def test_a_long_wait_is_reported_and_not_sat_out(host, tmp_path, capsys):
    host.advice = {"Retry_After": "86400"}
    downloads.download([[host.offer("429", "good")]], tmp_path)
    assert (host.waits, "1,440 minutes" in capsys.readouterr().err) == ([], True)


def test_a_gz_file_stays_packed_and_a_compressed_reply_does_not(host, tmp_path):
    packed = gzip.compress(BODY)
    files = [host.offer("labelled", name="a.gz", body=packed), host.offer("compressed")]
    downloads.download([files], tmp_path)
    assert contents(tmp_path) == {"a.gz": packed, "file.bin": BODY}


@pytest.mark.parametrize(
    "proxy", ["http://me:secret@{closed}", "http://{open}", "odd://me:secret@{open}"]
)
def test_a_failing_proxy_is_named_without_its_password(host, tmp_path, monkeypatch, capsys, proxy):
    file = host.offer("good")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = {"closed": closed.getsockname()[1], "open": host.server_port}
        monkeypatch.setenv(
            "HTTPS_PROXY", proxy.format_map({k: f"127.0.0.1:{p}" for k, p in ports.items()})
        )
        secure = replace(file, urls=(file.urls[0].replace("http", "https"),))
        with pytest.raises(OsrbenchError) as error:
            downloads.download([[secure]], tmp_path)
    said = capsys.readouterr().err + str(error.value)
    assert "proxy in HTTPS_PROXY" in said
    assert "secret" not in said


@pytest.mark.parametrize("name", ["../a", "{}/a", "a/../../b", "..\\a", "C:a", "..", "", "a\0"])
def test_a_name_cannot_lead_out_of_the_folder(host, tmp_path, name):
    file = replace(host.offer("good"), name=name.format(tmp_path))
    with pytest.raises(OsrbenchError, match="not a plain file name"):
        downloads.download([[file]], tmp_path / "inner")
    assert (contents(tmp_path), host.visits) == ({}, {})


def test_local_files_are_neither_fetched_nor_written_through_a_link(host, tmp_path):
    (notes := tmp_path / "notes").write_bytes(b"mine")
    (folder := tmp_path / "inner").mkdir()
    (folder / ".file.bin.part").symlink_to(notes)
    host.elsewhere = notes.as_uri()
    urls = (notes.as_uri(), str(notes), "http://[", *host.offer("to-file", "good").urls)
    downloads.download([[Download("file.bin", urls)]], folder)
    assert (contents(folder), notes.read_bytes()) == ({"file.bin": BODY}, b"mine")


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

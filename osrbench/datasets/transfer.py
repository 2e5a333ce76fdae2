"""Bring one file from one address, through dropped connections and busy hosts."""

import os
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from pathlib import Path
from time import sleep

import httpx
from rich.progress import DownloadColumn, TransferSpeedColumn

from osrbench.console import bar, say
from osrbench.datasets.source import Download
from osrbench.errors import OsrbenchError

FRUITLESS_TRIES = 3
BUSY = (429, 500, 502, 503, 504)
BUSY_TRIES = 6
LONGEST_WAIT = 300
"""Seconds."""
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


class Unusable(Exception):
    """This address did not deliver the file."""


def _proxy_advice() -> str | None:
    """It names the variables, and not their values, which may hold a password."""
    names = sorted(n for n, value in os.environ.items() if value and n.lower() in PROXY_VARIABLES)
    if not names:
        return None
    return f"Check the address and password of the proxy in {' and '.join(names)}, or unset it."


def connect() -> httpx.Client:
    # Some hosts refuse Python's default agents. Byte ranges need the body as stored.
    headers = {"User-Agent": f"osrbench/{version('osrbench')}", "Accept-Encoding": "identity"}
    try:
        return httpx.Client(headers=headers, follow_redirects=True, timeout=60)
    except ImportError:
        raise OsrbenchError("A SOCKS proxy needs: pip install 'httpx[socks]'") from None
    except ValueError, httpx.InvalidURL:
        raise OsrbenchError(f"The proxy's address is not valid. {_proxy_advice()}") from None


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _check(reply: httpx.Response, file: Download) -> None:
    if reply.status_code in BUSY:
        reply.raise_for_status()
    if reply.status_code == 407:
        raise httpx.ProxyError("407 Proxy Authentication Required")
    if reply.status_code not in (200, 206):
        raise Unusable(f"HTTP {reply.status_code}")
    if "html" in reply.headers.get("Content-Type", ""):
        raise Unusable("a web page in place of the file")
    whole = reply.status_code == 200 and "Content-Encoding" not in reply.headers
    if (
        whole
        and file.size
        and (size := int(reply.headers.get("Content-Length", file.size))) != file.size
    ):
        raise Unusable(f"{size:,} bytes in place of {file.size:,}")


def _transfer(client: httpx.Client, url: str, file: Download, part: Path) -> None:
    """Add the rest of the file. Always ask `url`: its redirects are short-lived."""
    start = _size(part)
    with client.stream("GET", url, headers={"Range": f"bytes={start}-"} if start else {}) as reply:
        if reply.status_code == 416:
            return  # nothing is left to send; the checksum decides whether that is true
        _check(reply, file)
        # Some hosts call a gzip file's own compression the reply's encoding.
        chunks = reply.iter_raw() if file.name.lower().endswith("gz") else reply.iter_bytes()
        part.touch()
        with part.open("r+b") as out, bar(DownloadColumn(), TransferSpeedColumn()) as display:
            # A host without ranges starts again, and may stop short of what is here already.
            out.seek(start if reply.status_code == 206 else 0)
            task = display.add_task(file.name, total=file.size, completed=out.tell())
            for chunk in chunks:
                out.write(chunk)
                display.advance(task, len(chunk))
                if file.size and out.tell() > file.size:
                    break
            if file.size and out.tell() < file.size:
                raise httpx.ReadError("the reply ended early")
            out.truncate()


def _retry_after(reply: httpx.Response, default: float) -> float:
    """The seconds that the host asks for, as a number or a date."""
    text = reply.headers.get("Retry-After", "")
    if text.isdecimal():
        return float(text)
    try:
        return max((parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds(), 0)
    except TypeError, ValueError:
        return default


def _wait_for_host(reply: httpx.Response, refusals: int) -> None:
    busy = f"is busy (HTTP {reply.status_code})"
    seconds = _retry_after(reply, 2 ** (refusals - 1))
    if seconds > LONGEST_WAIT:
        raise Unusable(f"the host {busy}, and asks for a pause of {seconds / 60:,.0f} minutes")
    if refusals >= BUSY_TRIES:
        raise Unusable(f"the host {busy}; try again later")
    say(f"{reply.url.host} {busy}. Trying again in {seconds:.0f} s.")
    sleep(seconds)


def _in_words(error: httpx.HTTPError) -> str:
    cause = str(error) or type(error).__name__
    if isinstance(error, httpx.ProxyError):
        return f"the proxy refused the connection ({cause}). {_proxy_advice() or ''}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        return f"no connection ({cause}). {_proxy_advice() or 'Check the network.'}"
    return f"the transfer broke off ({cause})"


def receive(client: httpx.Client, url: str, file: Download, part: Path) -> None:
    """Fill `part` until the host is done, trying again for as long as that gains bytes."""
    fruitless = refusals = 0
    while True:
        before = _size(part)
        try:
            return _transfer(client, url, file, part)
        except httpx.UnsupportedProtocol, httpx.InvalidURL, UnicodeError:
            raise Unusable("not an http or https address") from None
        except httpx.HTTPStatusError as error:
            refusals += 1
            _wait_for_host(error.response, refusals)
        except httpx.HTTPError as error:
            fruitless, refusals = (0, 0) if _size(part) > before else (fruitless + 1, refusals)
            if fruitless == FRUITLESS_TRIES:
                raise Unusable(_in_words(error)) from None
            sleep(fruitless)

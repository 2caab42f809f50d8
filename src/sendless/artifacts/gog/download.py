"""Download and unpack builds into the cache, where each file is named after its digest."""

import gzip
import hashlib
import os
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from sendless.cache import cache_dir
from sendless.errors import BadInput, Unreachable, os_errors

MAX_BYTES = 256 * 1024 * 1024  # gog is about 60 MB
MAX_REDIRECTS = 5
MAX_MEMBERS = 100
READ_TIMEOUT_SECONDS = 30.0
TOTAL_TIMEOUT_SECONDS = 900.0
CHUNK_BYTES = 64 * 1024


def digest_of(path: Path) -> str:
    with os_errors(path, "Make the file readable."):
        if not path.is_file():
            raise BadInput(path, "There is no such file.", "Put the build there, or run `sendless pin DIR`.")
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def find_cached(digest: str) -> Path | None:
    """The cached file with this digest. A damaged one counts as missing."""
    path = cache_dir("builds") / digest
    return path if path.is_file() and digest_of(path) == digest else None


def download(url: str) -> Path:
    """Fetch an https URL into the cache."""
    # Slow to import, and most runs download nothing.
    import requests
    import urllib3

    place = url.partition("?")[0]  # the query of a signed URL is a secret
    try:
        with requests.Session() as session:
            session.max_redirects = MAX_REDIRECTS
            del session.adapters["http://"]  # a redirect to any scheme but https then raises InvalidSchema
            # The digest is of the file as served, so no content encoding is asked for or undone.
            session.headers["Accept-Encoding"] = "identity"
            with session.get(url, stream=True, timeout=READ_TIMEOUT_SECONDS) as response:
                _check_response(place, response.status_code, response.headers.get("Content-Length", ""))
                read = partial(response.raw.read1, CHUNK_BYTES, decode_content=False)
                return _write_to_cache(place, _with_deadline(place, iter(read, b"")))
    except requests.exceptions.InvalidSchema:
        raise BadInput(place, "It redirects away from https.", "Use a URL that stays on https.") from None
    except requests.TooManyRedirects:
        raise BadInput(
            place, f"It redirects more than {MAX_REDIRECTS} times.", "Use the final URL."
        ) from None
    except requests.exceptions.SSLError:
        raise BadInput(
            place, "The server's certificate is not trusted.", "For a private CA, set REQUESTS_CA_BUNDLE."
        ) from None
    except ValueError:
        raise BadInput(place, "This URL, or one that it redirects to, is malformed.", "Correct it.") from None
    except (OSError, urllib3.exceptions.HTTPError):
        raise Unreachable(place, "The download failed or stalled.", "Check the network and retry.") from None


def unpack(archive: Path, place: object) -> Path:
    """Copy the one program in a .tar.gz into the cache. No name in the archive is ever used as a path."""
    programs = []
    try:
        with tarfile.open(archive, "r:gz") as tar:
            for count, member in enumerate(tar, start=1):
                if count > MAX_MEMBERS or member.offset_data + member.size > MAX_BYTES:
                    raise _too_large(place)
                is_gog = member.isfile() and PurePosixPath(member.name).name.startswith("gog")
                if is_gog and (file := tar.extractfile(member)):
                    programs.append(_write_to_cache(place, iter(partial(file.read, CHUNK_BYTES), b"")))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
        raise BadInput(place, "This is not a whole .tar.gz archive.", "Fetch or pack it again.") from None
    if len(programs) != 1:
        raise BadInput(
            place,
            f'The archive holds {len(programs)} files whose names start with "gog".',
            "Pack exactly one build in it, or use the bare program.",
        )
    return programs[0]


def _check_response(place: str, status: int, length: str) -> None:
    if status >= 500 or status == 429:
        raise Unreachable(place, f"The server answered {status}.", "Try again later.")
    if status != 200:
        raise BadInput(place, f"The server answered {status}.", "Check the URL, and who may download it.")
    if length.isdecimal() and int(length) > MAX_BYTES:
        raise _too_large(place)


def _with_deadline(place: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
    deadline = time.monotonic() + TOTAL_TIMEOUT_SECONDS
    for chunk in chunks:
        if time.monotonic() > deadline:
            raise Unreachable(
                place, "The download is too slow.", "Fetch the file yourself, and pin its path."
            )
        yield chunk


def _write_to_cache(place: object, chunks: Iterable[bytes]) -> Path:
    folder = cache_dir("builds")
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=folder, prefix=".part-") as staging:
        with Path(staging, "file").open("wb") as file:
            for chunk in chunks:
                if file.tell() + len(chunk) > MAX_BYTES:
                    raise _too_large(place)
                digest.update(chunk)
                file.write(chunk)
        os.replace(file.name, folder / digest.hexdigest())
    return folder / digest.hexdigest()


def _too_large(place: object) -> BadInput:
    cause = f"This is too large to be gog: the limit is {MAX_BYTES >> 20} MiB."
    return BadInput(place, cause, "Check that it is the build.")

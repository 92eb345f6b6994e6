"""HTTP resources as temporary files."""

import base64
import shutil
import tempfile
import urllib.error
import urllib.request
import weakref
from functools import cached_property
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote, urlsplit

TIMEOUT_SECONDS = 60
_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]"


class Download:
    """One HTTP resource, which is requested once, on first use. Servers need not support ranges or HEAD."""

    def __init__(self, url: str) -> None:
        self._url = url

    def open(self, path: str, mode: str) -> IO[bytes]:
        """Open the content, as an fsspec file system would. Raise OSError if the request fails."""
        return self._file.open(mode)

    @cached_property
    def _file(self) -> Path:
        directory = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        try:
            response = urllib.request.urlopen(self._build_request(), timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            error.close()
            raise OSError(f"the server answered with HTTP status {error.code}") from None
        with response, (path := Path(directory, "content")).open("wb") as file:
            shutil.copyfileobj(response, file)
            if getattr(response, "length", None):
                raise OSError(f"the download ended {response.length:,} bytes early")
        return path

    def _build_request(self) -> urllib.request.Request:
        parts = urlsplit(self._url)
        user_info, _, host = parts.netloc.rpartition("@")
        path, query = quote(parts.path, _URL_CHARACTERS), quote(parts.query, _URL_CHARACTERS)
        url = parts._replace(netloc=host, path=path, query=query, fragment="").geturl()
        request = urllib.request.Request(url, headers={"User-Agent": "topicflow"})
        if user_info:  # The credentials must not follow a redirect to another host.
            credentials = unquote(user_info if ":" in user_info else f"{user_info}:").encode()
            request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(credentials).decode()}")
        return request

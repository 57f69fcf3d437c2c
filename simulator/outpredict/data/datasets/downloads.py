"""Open public data from the data directory, unpacked or zipped, and download it if it is absent."""

import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

lazy import pooch

from outpredict.core.errors import InputError, MissingData

SOURCE_KEY = ("data", "source")
MAX_RETRIES = 2
"""How many times pooch repeats a failed download. It waits 1 s, and then 2 s."""


def get_data_directory() -> Path:
    """Return the directory `OUTPREDICT_DATA`, or else the user's cache directory."""
    return Path(os.environ.get("OUTPREDICT_DATA") or pooch.os_cache("outpredict")).expanduser()


@dataclass(frozen=True)
class Download:
    """A published file or zip archive.

    Attributes:
        url: its address.
        checksum: its hash in pooch's format; `None` if the publisher updates the file.
        terms: the publisher's terms of use, which are printed before a download.
    """

    url: str
    checksum: str | None
    terms: str

    @property
    def path(self) -> Path:
        """The local path of the download."""
        return get_data_directory() / self.url.rpartition("/")[2]

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Open the file `name`, a path relative to both the data directory and the archive.

        A parsing error inside the `with` block becomes an `InputError` that names the file.
        """
        unpacked = get_data_directory() / name
        if not unpacked.is_file() and not self.path.is_file():
            self._download_file()
        path = unpacked if unpacked.is_file() else self.path
        try:
            if path == unpacked:
                with unpacked.open("rb") as file:
                    yield file
            else:
                with zipfile.ZipFile(path) as archive, archive.open(name) as file:
                    yield file
        except (OSError, ValueError, LookupError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path} can't be read as published ({error}). Delete it to have it downloaded "
                f"again, or replace it from {self.url}",
                SOURCE_KEY,
            ) from error

    def _download_file(self) -> None:
        """Download `url` to `path`, or raise `MissingData` if that is forbidden or fails."""
        offline = os.environ.get("OUTPREDICT_OFFLINE", "")
        if offline.strip().lower() not in ("", "0", "false", "no", "off"):
            raise self._build_missing_error(f"OUTPREDICT_OFFLINE={offline} forbids a download.")
        name = self.path.name
        print(f"{name}: {self.terms}", file=sys.stderr)
        fetcher = pooch.Pooch(
            self.path.parent, "", {name: self.checksum}, {name: self.url}, MAX_RETRIES
        )
        try:  # pooch gives the file its name only after it has passed the checks
            fetcher.fetch(name, downloader=_download_checked)
        except (OSError, ValueError) as error:
            raise self._build_missing_error(f"The download failed with: {error}") from error

    def _build_missing_error(self, reason: str) -> MissingData:
        return MissingData(
            f"{self.path.name} is not on this computer. Get {self.url} and save it as "
            f"{self.path}, or set OUTPREDICT_DATA to the directory that has it. {reason}",
            SOURCE_KEY,
        )


def _download_checked(url: str, output_file: str, fetcher: object) -> None:
    """Download `url` to `output_file`, as a pooch downloader, and check that a zip is complete."""
    pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)(url, output_file, fetcher)
    # Without a checksum, nothing else detects a truncated archive or a login page.
    if url.endswith(".zip") and not zipfile.is_zipfile(output_file):
        raise ValueError("the response is not a complete zip archive")

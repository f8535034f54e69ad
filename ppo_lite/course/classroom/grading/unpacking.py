"""List every file under the given paths, through links and zip archives."""

import itertools
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bs4 import UnicodeDammit

from .limits import ARCHIVE, ARCHIVE_DEPTH, INNER_ARCHIVE, Size
from .records import Parts

EMPTY = "The folder is empty."
EARLIER = "earlier-grading"
"""The folder in which `grade` keeps the results that it replaces."""
CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini", EARLIER}
VENV = {"pyvenv.cfg", "cachedir.tag", "bin", "scripts", "lib", "lib64", "include", "share", "etc"}
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError)


class Entry(NamedTuple):
    """A file, or with a `problem` a folder or an archive that gave no files."""

    parts: Parts
    path: Path
    problem: str = ""


class ArchiveRefused(ValueError):
    """An archive that is over a limit."""


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def walk(path: Path, parts: Parts = (), above: tuple[str, ...] = ()) -> Iterator[Entry]:
    """Everything in sight under `path`. `above` holds the real folders on the way to it."""
    if not os.path.isdir(path):
        yield Entry(parts, path)
        return
    real = os.path.realpath(path)
    if any(Path(folder).is_relative_to(real) for folder in above):
        yield Entry(parts, path, "It is a link back to a folder that holds it.")
        return
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        yield Entry(parts, path, f"It cannot be read: {error.strerror}.")
        return
    venv = "pyvenv.cfg" in names
    names = [name for name in names if _visible(name) and not (venv and name.lower() in VENV)]
    if parts and not names and not venv:
        yield Entry(parts, path, EMPTY)
    for name in names:
        yield from walk(path / name, (*parts, name), (*above, real))


@dataclass
class _Room:
    """What is left of an archive's limit."""

    limit: Size
    bytes: int = 0
    files: int = 0

    def take(self, members: list[zipfile.ZipInfo]) -> None:
        self.bytes += sum(member.file_size for member in members)  # zipfile reads no more than this
        self.files += len(members)
        if self.bytes > self.limit.megabytes * 10**6:
            raise ArchiveRefused(f"Unpacked, it is over the limit of {self.limit.megabytes:,g} MB.")
        if self.files > self.limit.files:
            raise ArchiveRefused(f"It holds over the limit of {self.limit.files:,} files.")


class Unpacker:
    """Members are written to `scratch` under numbers, so that no name can lead out of it."""

    def __init__(self, scratch: Path) -> None:
        self.paths = (scratch / str(number) for number in itertools.count())

    def unpack(self, entry: Entry) -> list[Entry]:
        """What is in `entry`, if it is an archive. One that cannot be opened gets a problem."""
        try:
            return self._unpack(entry, [_Room(ARCHIVE)])
        except OSError as error:
            raise OSError(
                f"{entry.path} could not be unpacked into the temporary folder: {error.strerror}."
            ) from None

    def _unpack(self, entry: Entry, rooms: list[_Room], depth: int = 1) -> list[Entry]:
        if entry.problem or not is_zip(entry.parts[-1]) or not os.path.isfile(entry.path):
            return [entry]
        try:
            if depth > ARCHIVE_DEPTH:
                raise ArchiveRefused(f"It holds archives more than {ARCHIVE_DEPTH} deep.")
            found = []
            for inner in self._members(entry, rooms):
                own = [_Room(INNER_ARCHIVE)] if depth == 1 else []
                found += self._unpack(inner, own + rooms, depth + 1)
            return found or [entry._replace(problem="The archive is empty.")]
        except ArchiveRefused as error:
            if depth > 2:  # the limit is that of the student's archive around it
                raise
            return [entry._replace(problem=f"The archive was refused. {error}")]
        except _DAMAGED:
            problem = "It is a damaged zip archive, or no zip archive at all."
            return [entry._replace(problem=problem)]

    def _members(self, entry: Entry, rooms: list[_Room]) -> list[Entry]:
        if not zipfile.is_zipfile(entry.path):
            raise zipfile.BadZipFile
        with zipfile.ZipFile(entry.path) as archive:
            named = [(_safe_parts(_name(member)), member) for member in archive.infolist()]
            venvs = {parts[:-1] for parts, _ in named if parts[-1:] == ("pyvenv.cfg",)}
            named = [
                (parts, member)
                for parts, member in named
                if parts and all(map(_visible, parts))
                if not any(parts[:k] in venvs and n.lower() in VENV for k, n in enumerate(parts))
                and parts not in venvs
            ]
            for room in rooms:
                room.take([member for _, member in named])
            if any(member.flag_bits & 1 for _, member in named):
                raise ArchiveRefused("It needs a password.")
            filled = {parts[:end] for parts, _ in named for end in range(len(parts))}
            found = []
            for parts, member in named:
                inner = Entry(entry.parts + parts, next(self.paths))
                if not member.filename.endswith(("/", "\\")):
                    with archive.open(member) as source, inner.path.open("wb") as target:
                        shutil.copyfileobj(source, target)
                    found.append(inner)
                elif parts not in filled:
                    found.append(inner._replace(problem=EMPTY))
            return found


def _name(member: zipfile.ZipInfo) -> str:
    """Many programs write UTF-8 without setting its flag, so zipfile takes it for DOS text."""
    if member.flag_bits & 0x800 or member.filename.isascii():
        return member.filename
    raw = member.filename.encode("cp437", errors="replace")
    return UnicodeDammit(raw, ["utf-8", "cp437"]).unicode_markup or member.filename


def _safe_parts(name: str) -> Parts:
    """Without what could lead out of a folder on any system: `..`, a root or a drive."""
    return tuple(part.replace(":", "_") for part in re.split(r"[/\\]", name) if part.strip(". "))


def _visible(name: str) -> bool:
    """Not a hidden file, nor one of the old copies that `ppo-lite update` keeps.

    Somebody with a single name may have a dot for the other, as in ". Sukarno".
    """
    return not re.match(r"\.(?! )|before-update-\d+$", name) and name not in CLUTTER

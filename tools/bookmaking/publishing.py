"""Turn the staged pages into a site, and put it into the user's folder without harming it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

MANIFEST = "book-files.json"
"""Lists the files that a build made. A later build replaces and removes only those."""


def run_sphinx(pages: Path, site: Path) -> None:
    """Any warning, such as a link that leads nowhere, fails the build."""
    settings = Path(__file__).with_name("site")
    options = ["--quiet", "--fail-on-warning", "--conf-dir", settings, "-d", pages / ".doctrees"]
    if subprocess.run(
        [sys.executable, "-m", "sphinx", *map(str, [*options, pages, site])]
    ).returncode:
        raise ValueError("Sphinx found the faults above, so the book was not written.")


def made_earlier(folder: Path) -> set[str]:
    """The files that an earlier build put there. Raises if the folder is not one for a book."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file. The book needs a folder.")
    if not folder.exists() or not any(folder.iterdir()):
        return set()
    try:
        return set(json.loads((folder / MANIFEST).read_text(encoding="utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        message = f"{folder} holds files, and is no earlier book. Choose a new folder."
        raise ValueError(message) from None


def install(site: Path, folder: Path) -> None:
    new, old = _files(site), made_earlier(folder)
    for name in sorted(new - old):
        if (folder / name).exists():
            raise ValueError(f"The book did not make {folder / name}. Move it away first.")
    folder.mkdir(parents=True, exist_ok=True)
    _write(folder / MANIFEST, new | old)  # first, so that an interrupted build can be repeated
    for name in old & _files(folder):
        (folder / name).unlink()
    shutil.copytree(site, folder, dirs_exist_ok=True)
    _write(folder / MANIFEST, new)


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}


def _write(manifest: Path, names: set[str]) -> None:
    manifest.write_text(json.dumps(sorted(names), indent=0), encoding="utf-8")

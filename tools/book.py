"""Build the course as a static site. docs/book.md is the manual.

python tools/book.py DIR [LESSON ...]
"""

import argparse
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from bookmaking import publishing, running, staging
from nbclient.exceptions import CellExecutionError

from ppo_lite.course.classroom.editions import find_sources

ROOT = Path(__file__).resolve().parents[1]
EXTRA = ("sphinx", "myst_parser", "furo", "sphinx-mathjax-offline")


def build(folder: Path, lessons: Sequence[str], cache: Path) -> None:
    if missing := [name for name in EXTRA if not find_spec(name)]:
        raise ValueError(f'The book needs {", ".join(missing)}. Run: pip install -e ".[book]"')
    sources = find_sources(ROOT / "notebooks", lessons)
    publishing.made_earlier(folder)  # to refuse a wrong folder before the long wait
    if cache.is_relative_to(folder):
        raise ValueError(f"The cache {cache} must lie outside the book's folder {folder}.")
    with TemporaryDirectory() as scratch:
        trial, pages, site = (Path(scratch, name) for name in ("trial", "pages", "site"))
        staging.stage(ROOT, {}, trial)  # a broken quotation shows now, and not after the lessons
        results = {source: running.place_in(cache, source) for source in sources}
        for source, place in results.items():
            if place.exists():
                print(f"{source.stem}: from the cache", flush=True)
            else:
                print(f"{source.stem}: running", flush=True)
                running.run(source, place)
        staging.stage(ROOT, results, pages)
        publishing.run_sphinx(pages, site)
        publishing.install(site, folder)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Build the course as a static site.")
    parser.add_argument("folder", metavar="DIR", type=Path, help="new, empty, or an earlier book")
    parser.add_argument(
        "lessons",
        metavar="LESSON",
        nargs="*",
        default=[],
        help="lessons to run, such as 05 (default: all); the others get pages without results",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=ROOT / ".book-cache",
        help="where the lessons' results are kept (default: .book-cache in the repository)",
    )
    options, start = parser.parse_intermixed_args(arguments), time.perf_counter()
    folder, cache = (path.expanduser().resolve() for path in (options.folder, options.cache))
    try:
        build(folder, options.lessons, cache)
    except (ValueError, OSError, CellExecutionError) as error:
        sys.exit(str(error))
    print(f"Built in {time.perf_counter() - start:.0f} s. Open {folder / 'index.html'}")


if __name__ == "__main__":
    main()

"""Record the student notebooks of a commit, so that `update` and `grade` know that edition.

python tools/record_release.py [COMMIT]
"""

import argparse
import json
import subprocess
from pathlib import Path

import nbformat

from ppo_lite.course.classroom.releases import RELEASED, describe, released

ROOT = Path(__file__).resolve().parents[1]


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Record the student notebooks of a release.")
    parser.add_argument("commit", nargs="?", default="HEAD", help="the release (default: HEAD)")
    commit = parser.parse_args().commit
    names = git("ls-tree", "--name-only", commit, "notebooks/").splitlines()
    texts = [git("show", f"{commit}:{name}") for name in names if name.endswith(".ipynb")]
    editions = [describe(nbformat.reads(text, as_version=4)) for text in texts]
    rows = [json.dumps(edition) for edition in editions if edition not in released()]
    if not rows:
        print(f"The lessons of {commit} are all on record.")
        return
    path = RELEASED / f"{len(list(RELEASED.glob('*.json'))) + 1:03}.json"
    path.write_bytes(("[\n" + ",\n".join(rows) + "\n]\n").encode())
    print(f"Recorded {len(rows)} lessons in {path}. Commit it.")


if __name__ == "__main__":
    main()

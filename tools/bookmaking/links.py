"""Point the repository's links at pages of the book, and make one for each linked source file."""

import os
import re
import shutil
from pathlib import Path

from .markup import fenced, joined

_LINK = re.compile(r"\]\((?!/|\w+:)([^()\s#]+)")
PICTURES = (".png", ".jpg", ".svg", ".gif")


class Links:
    def __init__(self, root: Path, pages: Path) -> None:
        self.root, self.pages = root, pages
        self._made: set[Path] = set()

    def rewritten(self, text: str, folder: Path) -> str:
        """`text` has links from `folder`. They now start at the book's root, and work on any page.

        Whatever names no file stays: it is code, or a broken link that Sphinx will report.
        """

        def replace(found: re.Match[str]) -> str:
            target = Path(os.path.normpath(folder / found[1]))
            if not (target.is_relative_to(self.root) and target.exists()):
                return found[0]
            return f"](/{self.page_for(target)}"

        return _LINK.sub(replace, text)

    def page_for(self, target: Path) -> str:
        name = target.relative_to(self.root).as_posix()
        if name.startswith("notebooks/") and target.suffix == ".ipynb":
            return f"{target.stem}.md"
        if name.startswith("docs/book/"):
            return target.name
        if name == "README.md" or (name.startswith("docs/") and target.suffix == ".md"):
            return name
        page = name if target.suffix in PICTURES else f"code/{name.replace('.', '_')}.md"
        if target not in self._made:
            self._made.add(target)
            self._make(target, name, self.pages / page)
        return page

    def _make(self, target: Path, name: str, page: Path) -> None:
        page.parent.mkdir(parents=True, exist_ok=True)
        if target.suffix in PICTURES:
            shutil.copyfile(target, page)
            return
        if target.is_dir():
            files = sorted(target.glob("*.py"))
            body = "\n".join(f"- [`{file.name}`](/{self.page_for(file)})" for file in files)
        else:
            language = "python" if target.suffix == ".py" else "text"
            body = fenced(language, target.read_text(encoding="utf-8"))
        page.write_text(joined("---\norphan: true\n---", f"# `{name}`", body), encoding="utf-8")

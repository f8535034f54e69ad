"""Print the lower bounds in pyproject.toml as constraints for pip."""

import re
import tomllib
from pathlib import Path

text = (Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8")
project = tomllib.loads(text)["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["dev"]:
    bound = re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)[^;]*(.*)", requirement)
    if not bound:
        raise SystemExit(f"{requirement} needs a lower bound, as in name>=1.2.")
    print(f"{bound[1]}=={bound[2]}{bound[3]}")

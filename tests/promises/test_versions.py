"""The ranges in pyproject.toml hold the versions that we test with, and those that Colab has."""

import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from toys import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


def on_linux(lines):
    """Each package's range of versions."""
    texts = [line for line in lines if line[:1].isalpha()]
    linux = {"sys_platform": "linux", "python_version": "3.11"}
    return {
        canonicalize_name(each.name): each.specifier
        for each in map(Requirement, texts)
        if not each.marker or each.marker.evaluate(linux)
    }


def pinned(text):
    return {name: pin.version for name, (pin,) in on_linux(text.splitlines()).items()}


RANGES = on_linux(PROJECT["dependencies"])
DEV_RANGES = on_linux(PROJECT["optional-dependencies"]["dev"])


@pytest.mark.parametrize("file", ["requirements.txt", ".ci/colab.txt"])
def test_installing_the_course_replaces_none_of_these_versions(file):
    versions, ranges = pinned((ROOT / file).read_text("utf-8")), RANGES | DEV_RANGES
    shared = versions.keys() & ranges.keys()
    assert {"ipykernel", "ipywidgets", "torch"} <= shared
    assert not [name for name in shared if versions[name] not in ranges[name]]


def test_the_oldest_versions_are_the_lower_bounds():
    printed = subprocess.check_output([sys.executable, ROOT / ".ci" / "oldest.py"], text=True)
    assert pinned(printed) == {
        name: next(each.version for each in bounds if each.operator == ">=")
        for name, bounds in (RANGES | DEV_RANGES).items()
    }

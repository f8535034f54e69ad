"""Lesson 17's models load from a folder too. Without them, the lesson says so once and goes on."""

import shutil
import socket

import nbformat
import pytest
import torch
from toys import SOURCES

from ppo_lite.course.classroom.editions import solutions_edition
from ppo_lite.course.editions import execute
from ppo_lite.course.lessons.lesson17.pretrained import WITHOUT, load_models

pytestmark = pytest.mark.slow
WRITER = "distilbert/distilgpt2"
JUDGE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The real models, and a folder that holds a copy of each."""
    folder, models = tmp_path_factory.mktemp("modèles de cours"), load_models(WRITER, JUDGE)
    for name, part in zip(("writer", "writer", "judge", "judge"), models):
        part.save_pretrained(folder / name)
    yield models, folder
    shutil.rmtree(folder, ignore_errors=True)


def test_folders_give_the_same_frozen_models_as_names(saved, monkeypatch, capsys):
    by_name, folder = saved
    for home in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(home, str(folder))
    by_folder = load_models("~/writer", folder / "judge")
    for part in (0, 2):
        ours, theirs = (
            models[part](**models[part + 1]("A fine day.", return_tensors="pt")).logits
            for models in (by_folder, by_name)
        )
        assert torch.allclose(ours, theirs, atol=1e-4) and not ours.requires_grad
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "writer, judge, reason",
    [
        ("judge", "writer", "must be a GPT-2 model, and this is distilbert"),
        ("writer", "writer", "labels must be NEGATIVE and POSITIVE"),
        ("writer", "nowhere", "nowhere"),
        (".", "judge", "config.json"),
    ],
)
def test_a_wrong_folder_is_named(saved, capsys, writer, judge, reason):
    assert load_models(saved[1] / writer, saved[1] / judge) is None
    message = capsys.readouterr().out
    assert reason in message and message.count("Could not load") == 1


@pytest.mark.parametrize("missing", ["tokenizer*", "*.safetensors"])
def test_a_folder_that_lacks_files_is_refused(saved, tmp_path, capsys, missing):
    copy = shutil.copytree(
        saved[1] / "judge", tmp_path / "j", ignore=shutil.ignore_patterns(missing)
    )
    assert load_models(saved[1] / "writer", copy) is None
    assert f"Could not load {copy}" in capsys.readouterr().out
    shutil.rmtree(copy)


@pytest.mark.parametrize("lacking, advice", [("package", "%pip install"), ("network", "a network")])
def test_run_all_gives_one_message_and_checks_the_exercises(lacking, advice, tmp_path, monkeypatch):
    notebook = solutions_edition(next(s for s in SOURCES if s.name.startswith("17")))
    if lacking == "package":
        block = "import sys; sys.modules['transformers'] = sys.modules['huggingface_hub'] = None"
        notebook.cells.insert(0, nbformat.v4.new_code_cell(block))
    with socket.socket() as deaf:  # bound, and not listening
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
        outputs = [o for c in execute(notebook, tmp_path).cells for o in c.get("outputs", [])]
    page = "".join(output.get("text", "") for output in outputs)
    assert page.count(WITHOUT) == page.count(advice) == 1 and "Lesson 17: 4 of 4 passed" in page
    assert not [output for output in outputs if output.get("name") == "stderr"]

"""Where a student stands in the course, and which lesson opens next."""

import nbformat
import pytest
from handing_in import LESSON, answered, save
from jupyterlab.labapp import LabApp
from toys import SOURCES

from ppo_lite.course import tally
from ppo_lite.course.cli import main

NAMES = [f"{source.stem}.ipynb" for source in SOURCES]


@pytest.fixture
def course(tmp_path, monkeypatch, capsys):
    """Lesson 00 is solved, 01 is untouched, and 02 has three right answers and a wrong one."""
    monkeypatch.chdir(tmp_path)
    main(["start", "--no-launch", "--solutions"])
    first = tmp_path / "ppo-course" / NAMES[0]
    answer = "return (gamma ** torch.arange(len(rewards)) * rewards).sum()"
    stub = 'YOUR CODE HERE\\n",\n    "    raise NotImplementedError'
    text = first.read_text("utf-8").replace(stub, stub.replace("raise NotImplementedError", answer))
    first.write_text(text, "utf-8")
    save(first.with_name(f"{LESSON}.ipynb"), answered())
    assert capsys.readouterr().out.endswith(f"Next: {NAMES[0]}\n")
    return first.parent


def test_progress_is_a_line_for_each_lesson_between_the_total_and_what_is_next(
    course, capsys, monkeypatch
):
    (course / NAMES[5]).write_bytes(b"{")
    main(["progress"])
    shown = capsys.readouterr()
    lines = shown.out.splitlines()
    assert lines[0] == "4 of 79 exercises passed" and len(lines) == 23 and not shown.err
    assert lines[3] == f"  ###..  3 of 5  {LESSON}  to mend: critic_loss"
    assert lines[-2].startswith(f"{NAMES[5]}: It is not a Jupyter notebook")
    assert lines[-1] == "Next: action_log_prob, in 01_policy_gradient."

    monkeypatch.chdir(course)
    tally()
    assert capsys.readouterr().out == shown.out


def test_a_folder_without_lessons_is_named(tmp_path):
    with pytest.raises(SystemExit, match="holds no lessons"):
        main(["progress", str(tmp_path)])


def test_start_opens_the_first_unfinished_lesson(course, monkeypatch):
    launched = []
    monkeypatch.setattr(LabApp, "launch_instance", launched.append)
    main(["start", str(course), "--allow-root"])
    assert launched[0][1:] == [f"--LabApp.default_url=/lab/tree/{NAMES[1]}", "--allow-root"]

    notebook = nbformat.read(course / NAMES[0], 4)
    failed = nbformat.v4.new_output("stream", text="discounted_return does not pass yet.")
    next(cell for cell in notebook.cells if cell.source.startswith("check(")).outputs = [failed]
    nbformat.write(notebook, course / "my copy.ipynb")
    (course / NAMES[0]).unlink()
    main(["start", str(course)])
    assert launched[1][1].endswith(NAMES[0]) and len(launched[1]) == 2

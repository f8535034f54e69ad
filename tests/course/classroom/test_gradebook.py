"""From a download and a roster to the gradebook, and what becomes of it when something fails."""

import csv
import errno
import os
import sys

import pytest
from handing_in import LESSON, answered, code, save, td, zipped
from toys import SOURCES

from ppo_lite.course.classroom import editions
from ppo_lite.course.classroom.grading import batch
from ppo_lite.course.classroom.questions import INVITATION, questions
from ppo_lite.course.cli import main

FIVE = SOURCES[5].stem
ROSTER = "id;name\n0093;=Cy\n007;Ada Lovelace\n0082;Bo Kim\n1;Wei Li\n2;Wei Li\n"
ALL = "download.zip --csv marks.csv --roster roster.csv --gradebook book.csv"
BOTH = f"{ALL} --lessons 02 05"
WORDS = "<script>alert(1)</script> No: **$x < y$**\n& more"


def with_words():
    notebook = editions.student_edition(SOURCES[5])
    first, second, _ = (cell for cell in notebook.cells if INVITATION in cell.source)
    first.source = WORDS  # only its tag says what it is
    second.source, second.metadata = second.source.replace(INVITATION, "Nothing."), {}
    notebook.cells.insert(notebook.cells.index(second) + 1, code("And more."))
    return notebook


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "roster.csv", ROSTER.encode())
    files = {
        "Ada Lovelace/a.ipynb": td("return rewards"),
        "Ada Lovelace/b.ipynb": answered(),
        "Ada Lovelace/c.ipynb": with_words(),
        "0082.ipynb": editions.solutions_edition(SOURCES[5]),
        "Wei Li.ipynb": editions.student_edition(SOURCES[2]),
        "Di Stranger.ipynb": editions.student_edition(SOURCES[2]),
    }
    save(tmp_path / "download.zip", zipped(files))
    return tmp_path


def grade(arguments):
    main(["grade", *arguments.split()])


def rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def outputs(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_everybody_on_the_roster_has_a_row_in_its_order(folder, capsys):
    grade(BOTH)
    book = rows("book.csv")
    assert [row[:-1] for row in book] == [
        ["id", "name", "score", LESSON, FIVE],
        ["0093", "'=Cy", "", "", "0"],
        ["007", "Ada Lovelace", "3", "3", "0"],
        ["0082", "Bo Kim", "", "", ""],
        ["1", "Wei Li", "", "", "0"],
        ["2", "Wei Li", "", "", "0"],
    ]
    assert book[1][-1] == "Di Stranger.ipynb may be theirs."
    assert "0082.ipynb: It is the course's solutions notebook" in book[3][-1]
    [solutions] = [row for row in rows("marks.csv") if row[4] == "0082.ipynb"]
    assert solutions[2] == "" and "passed" not in solutions
    shown = capsys.readouterr().out
    assert "grade again\n  Di Stranger.ipynb: it matches nobody on the roster.\n" in shown
    assert "without a score yet\n  '=Cy (0093): Di Stranger" in shown and "out of 9 points" in shown

    page = (folder / "marks-answers.html").read_text("utf-8").partition(f"<h2>{FIVE}")[2]
    _, first, second, third = page.split("<h3>")
    assert "<script" not in page and "Are clipped samples thrown away?" in first
    assert "<dd>&lt;script&gt;alert(1)&lt;/script&gt; No: **$x &lt; y$**\n&amp; more</dd>" in first
    assert (
        "<dd>Nothing.\n\nAnd more.</dd>" in second
        and "No answer: Ada Lovelace (007), Bo Kim" in third
    )


def test_the_teacher_chooses_weights_and_counts_challenges(folder):
    solved = editions.solutions_edition(SOURCES[5])
    solved.cells.pop()  # the cell that only the solutions notebook has
    save(folder / "download.zip", zipped({"007.ipynb": answered(), "0082.ipynb": solved}))
    grade(
        f"{ALL} --lessons 5 00 --exercises gae "
        "--weights 05=2 fenced_surrogate=1.5 gae=0.25 --challenges"
    )
    book = rows("book.csv")
    assert book[0] == ["id", "name", "score", SOURCES[0].stem, LESSON, FIVE, "notes"]
    assert [row[2:-1] for row in book[2:4]] == [["0.25", "0", "0.25", "0"], ["11", "0", "0", "11"]]
    assert "td_errors" not in rows("marks.csv")[0] and "fenced_surrogate" in rows("marks.csv")[0]


def test_a_full_disk_leaves_the_old_results_and_shows_the_new(folder, monkeypatch, capsys):
    grade(f"{ALL} --exercises gae")
    before, synced = outputs(folder), []

    def fill_up(file):
        synced.append(file)
        if len(synced) > 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(
        SystemExit, match="marks.csv and book.csv could not be written: No space left"
    ):
        grade(f"{ALL} --exercises td_errors")
    assert outputs(folder) == before and "notes,td_errors" in capsys.readouterr().out


def test_an_interrupt_keeps_the_finished_rows_and_the_earlier_table(folder, monkeypatch):
    grade(f"{ALL} --lessons 02")
    earlier, run = rows("marks.csv"), batch.Supervisor.run

    def interrupted(self, script):
        if self.submission.file.endswith("b.ipynb"):
            raise KeyboardInterrupt
        return run(self, script)

    monkeypatch.setattr(batch.Supervisor, "run", interrupted)
    with pytest.raises(SystemExit, match="130"):
        grade(f"{ALL} --lessons 02 --jobs 1")
    marks = rows("marks.csv")
    assert len(marks) == len(earlier) and marks[1] == earlier[1] and "interrupted" in marks[2][5]
    assert rows("book.csv")[2][:3] == ["007", "Ada Lovelace", ""]
    assert rows("earlier-grading/1/marks.csv") == earlier


def test_no_stale_feedback_is_left_and_nothing_else_is_deleted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        save(tmp_path / "in" / f"{name}.ipynb", editions.student_edition(SOURCES[0]))
    grade("in --csv in/marks.csv --gradebook in/book.csv")
    save(tmp_path / "in" / "marks-feedback" / ".mine.txt", b"my own remarks")
    (tmp_path / "in" / "b.ipynb").unlink()
    grade("in --csv in/marks.csv --gradebook in/book.csv")
    assert sorted(os.listdir("in/marks-feedback")) == [".mine.txt", "feedback-a.txt"]
    assert [row[:3] for row in rows("in/book.csv")[1:]] == [["", "a", "0"]]
    assert os.listdir("in/earlier-grading/1/marks-feedback") == ["feedback-b.txt"]
    grade("in --csv in/marks.csv --gradebook in/book.csv")
    assert os.listdir("in/earlier-grading") == ["1"]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a folder that root cannot write.")
def test_an_unwritable_folder_is_found_before_grading(folder, capsys):
    with pytest.raises(SystemExit, match="Nothing can be written to the folder /proc"):
        grade("download.zip --gradebook /proc/book.csv")
    assert "Grading" not in capsys.readouterr().err


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_each_question_has_a_cell_between_it_and_its_answer(source):
    cells, text = editions.student_edition(source).cells, source.read_text("utf-8")
    places = [place for place, cell in enumerate(cells) if INVITATION in cell.source]
    assert len(places) == len(questions(text)) == text.count("**Question ")
    for place, (_, question, answer) in zip(places, questions(text)):
        assert cells[place - 1].source.endswith(question) and answer in cells[place + 1].source

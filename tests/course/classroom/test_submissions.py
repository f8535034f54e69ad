"""Which files are graded, as which lesson, and for whom. No student's code runs here."""

import pytest
from handing_in import ANSWERED, LESSON, answered, code, save
from toys import SOURCES

from ppo_lite.course.classroom import editions
from ppo_lite.course.classroom.grading import finding
from ppo_lite.course.classroom.grading.limits import CODE_CHARACTERS, FILE_MEGABYTES
from ppo_lite.course.classroom.grading.reading import read_submission

NB = f"{LESSON}.ipynb"


def find_submissions(paths):
    return finding.find_submissions(paths, scratch=paths[0])  # there are no archives here


@pytest.mark.parametrize(
    "files",
    [
        {NB: "class", f"{LESSON}-Copy1.ipynb": "class", "agent.npz": None, "plots/a.png": None},
        {f"Ada L_{NB}": "Ada L", "王芳.IPYNB": "王芳", f"{LESSON} - Bo (1).ipynb": "Bo"},
        {f"doe_12_34_{LESSON}-1.ipynb": "doe (12)", "cy.ipynb.txt": "cy", "di.pdf": "di"},
        {"J. Doe.ipynb": "J. Doe", "J. Roe.ipynb": "J. Roe", "Zoe\u0308.ipynb": "Zo\u00eb"},
        {"Ada/hw.ipynb": "Ada", "Ada/tools.py": None, f"Bo/{NB}": "Bo", "Cy/hw.pdf": "Cy"},
        {f"Ada/{NB}": "Ada", f"Ada/{LESSON} final.ipynb": "Ada", f"Bo/Copy of {NB}": "Bo"},
        {"ada.love/a.ipynb": "ada.love", "ada.bell/a.ipynb": "ada.bell", "ada.bell/x.csv": None},
        {"hw.ipynb": "hw", "hw (1).ipynb": "hw (1)", NB: NB},
        {NB: "class", f"before-update-1/{NB}": None},
        {"a.ipynb": "a", "b.py": "b", "c.zip": "c", "d.rar": "d"},
        {"mon/a.ipynb": "mon", "mon/b.py": None, "mon/c.zip": "mon", "mon/src/d.py": None},
        {"Ada/hw_5_2026_a.ipynb": "Ada", "Bo/hw_5_2026_b.ipynb": "Bo"},
        {"hw_5_2026_a.ipynb": "hw_5_2026_a", "hw_5_2026_b.ipynb": "hw_5_2026_b"},
        {f"lab_2_5{n}_x.ipynb": f"lab_2_5{n}_x" for n in (1, 2)},
        {f"{name}.ipynb": name for name in ("ada_2026_11_03", "bo_03_11_2026")},
        {f"Wei Li (2023100{n}).ipynb": f"Wei Li (2023100{n})" for n in (1, 2)},
        {
            "a.ipynb": "a",
            ".ipynb_checkpoints/a-checkpoint.ipynb": None,
            "__MACOSX/a.ipynb": None,
            "._a.ipynb": None,
            "env/pyvenv.cfg": None,
            "env/lib/x.ipynb": None,
        },
    ],
)
def test_students_are_named_after_their_folder_or_file(tmp_path, files):
    for name in files:
        save(tmp_path / "class" / name, ANSWERED.read_bytes() if "ipynb" in name.lower() else b"x")
    found = {one.file: one.student for one in find_submissions([tmp_path / "class"])}
    assert found == {name: student for name, student in files.items() if student}


def test_an_empty_or_linked_folder_gets_a_row(tmp_path):
    for who in ("in/s1", "homes/s2"):
        save(tmp_path / who / NB, answered())
    (tmp_path / "in" / "s1" / "plots").mkdir()
    (tmp_path / "in" / "s3" / ".ipynb_checkpoints").mkdir(parents=True)
    try:
        for name, target in {"s2": "homes/s2", "s4": "absent", "s5": "."}.items():
            (tmp_path / "in" / name).symlink_to(tmp_path / target, target_is_directory=True)
            (tmp_path / "in" / name).lstat()  # Wine makes no link, and reports no error
    except OSError:
        pytest.skip("Windows lets only some accounts make links.")
    found = {one.student: one.lesson or one.problem for one in find_submissions([tmp_path / "in"])}
    assert found.pop("s4").startswith("It cannot be read")
    assert found == {
        "s1": LESSON,
        "s2": LESSON,
        "s3": "The folder is empty.",
        "s5": "It is a link back to a folder that holds it.",
    }


@pytest.mark.parametrize(
    "files", [("mon/a.ipynb", "mon/b.ipynb"), (f"mon/a/{NB}", f"mon/b/{NB}")], ids=str
)
def test_without_a_roster_one_student_is_not_told_from_two_by_a_guess(tmp_path, files):
    for name in files:
        save(tmp_path / name, answered())
    with pytest.raises(ValueError, match=f"{' and '.join(files)} are the same lesson.*--roster"):
        find_submissions([tmp_path])
    assert [one.student for one in find_submissions([tmp_path / "mon"])] == ["a", "b"]


def test_a_notebook_given_by_itself_gets_no_files_from_around_it(tmp_path):
    notebook = save(tmp_path / NB, answered("from tools import f"))
    for name in ("tools.py", "exam.txt"):
        save(tmp_path / name, b"x")
    [alone], [whole] = find_submissions([notebook]), find_submissions([tmp_path])
    assert [*alone.files] == [(NB,)] and [*alone.left_out] == ["tools.py"]
    assert ("tools.py",) in whole.files and not whole.left_out


def test_a_link_brings_no_other_files_into_a_workspace(tmp_path):
    save(tmp_path / "in" / "Ada" / "hw.ipynb", answered())
    exam = save(tmp_path / "mine" / "exam.txt", b"x")
    try:
        (tmp_path / "in" / "Ada" / "file.txt").symlink_to(exam)
        (tmp_path / "in" / "Ada" / "folder").symlink_to(exam.parent, target_is_directory=True)
        (tmp_path / "in" / "Ada" / "folder").lstat()
    except OSError:
        pytest.skip("Windows lets only some accounts make links.")
    [ada] = find_submissions([tmp_path / "in"])
    assert [*ada.files] == [("hw.ipynb",)] and [*ada.left_out] == ["file.txt", "folder/exam.txt"]


def test_several_paths_keep_their_students_apart_and_a_file_counts_once(tmp_path):
    files = [save(tmp_path / name / "hw.ipynb", answered()) for name in ("a", "b", "c")]
    found = find_submissions([files[0], files[0].parent, files[1].parent])
    assert [one.student for one in found] == ["a", "b"]


def test_two_notebooks_for_one_lesson_both_count_and_say_so(tmp_path):
    for name in (NB, f"{LESSON} (1).ipynb"):
        save(tmp_path / "Ada" / name, answered())
    notes = [one.notes for one in find_submissions([tmp_path])]
    assert notes == [["One of 2 notebooks for this student and lesson."]] * 2


def test_the_handed_out_solutions_are_graded_only_on_request(tmp_path):
    save(tmp_path / NB, answered())
    save(tmp_path / "solutions" / "x.ipynb", editions.solutions_edition(SOURCES[0]))
    assert [one.file for one in find_submissions([tmp_path])] == [NB]
    [asked] = find_submissions([tmp_path / "solutions"])
    assert asked.is_solutions


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"%PDF-1.7 \xff\xfe", "not complete JSON"),
        (ANSWERED.read_bytes()[:900], "not complete JSON"),
        (b"[]", "another shape"),
        (b"[" * 10**5, "another shape"),
        ({"nbformat": 4, "metadata": {}, "cells": [3]}, "another shape"),
        ({"nbformat": 99}, "another shape"),
        (answered() | {"cells": [code(3)]}, "another shape"),
        (answered() | {"cells": [code("print(1)")]}, "no known lesson"),
        (answered() | {"cells": [code("def gae(): 1\ndef normc(): 1")]}, f"could be {LESSON} or"),
        (answered("#" * CODE_CHARACTERS), "over the limit of 500,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_graded_says_why(tmp_path, content, cause):
    submission = read_submission(save(tmp_path / NB, content))
    assert cause in submission.problem and not submission.lesson


def test_a_huge_or_vanished_file_says_why(tmp_path):
    assert "cannot be read" in read_submission(tmp_path / NB).problem
    with (tmp_path / NB).open("wb") as file:
        file.truncate(FILE_MEGABYTES * 10**6 + 1)
    assert "size limit of 50 MB" in read_submission(tmp_path / NB).problem


def test_answers_pasted_in_from_another_lesson_do_not_change_the_lesson(tmp_path):
    notebook = editions.student_edition(SOURCES[0])
    notebook.cells += answered()["cells"][1:]
    submission = read_submission(save(tmp_path / NB, notebook))
    assert (submission.lesson, submission.notes) == (SOURCES[0].stem, [])


def test_two_lessons_in_one_notebook_are_pointed_out(tmp_path):
    notebook = editions.student_edition(SOURCES[0])
    notebook.cells += answered()["cells"]
    submission = read_submission(save(tmp_path / NB, notebook))
    assert submission.lesson == LESSON and SOURCES[0].stem in submission.notes[0]

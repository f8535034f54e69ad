"""A platform's download gives one student per person. No student's code runs here."""

import pytest
from handing_in import LESSON, answered, save, zipped
from toys import SOURCES

from ppo_lite.course.classroom import editions
from ppo_lite.course.classroom.grading import unpacking
from ppo_lite.course.classroom.grading.finding import find_submissions
from ppo_lite.course.classroom.grading.limits import Size
from ppo_lite.course.classroom.grading.records import Person
from ppo_lite.course.classroom.grading.roster import Roster

NB, WORK = f"{LESSON}.ipynb", answered("import tools")
ADA, BO, CY = Person("007", "Ada Lovelace"), Person("0082", "Bo Núñez"), Person("93", "Cy Twombly")
INSIDE = zipped({f"course/{NB}": WORK, "course/tools.py": b"bo", "__MACOSX/._x.ipynb": b""})
EARLY, LATE = "attempt_2026-11-01-09-00-00", "attempt_2026-11-02-09-00-00"

# Ada hands in a notebook and a module, Bo an archive of the same, and Cy no notebook.
DOWNLOADS = {
    "canvas": {
        f"lovelaceada_LATE_7_5001_{LESSON}-1.ipynb": WORK,
        "lovelaceada_LATE_7_5002_tools-1.py": b"ada",
        "núñezbo_82_5003_work.zip": INSIDE,
        "twomblycy_93_text.html": b"I was ill.",
    },
    "moodle": {
        f"Ada Lovelace_93_assignsubmission_file/{NB}": WORK,
        "Ada Lovelace_93_assignsubmission_file/tools.py": b"ada",
        "Ada Lovelace_93_assignsubmission_onlinetext/onlinetext.html": b"Hello",
        "Bo Núñez_94_assignsubmission_file_/work.zip": INSIDE,
        "Cy Twombly_95_assignsubmission_file/work.pdf": b"%PDF",
    },
    "moodle without folders": {
        f"Ada Lovelace_93_assignsubmission_file_{NB}": WORK,
        "Ada Lovelace_93_assignsubmission_file_tools.py": b"ada",
        "Bo Núñez_94_assignsubmission_file_work.zip": INSIDE,
        "Cy Twombly_95_assignsubmission_file_work.pdf": b"%PDF",
    },
    "blackboard": {
        f"Week_2_a_l_{EARLY}.txt": b"Name: Ada Lovelace (a_l)\r\nAssignment: Week_2\r\n",
        f"Week_2_a_l_{EARLY}_tools.py": b"an earlier try",
        f"Week_2_a_l_{LATE}.txt": b"Name: Ada Lovelace (a_l)\r\nAssignment: Week_2\r\n",
        f"Week_2_a_l_{LATE}_{NB}": WORK,
        f"Week_2_a_l_{LATE}_tools.py": b"ada",
        f"Week_2_0082_{EARLY}_work.zip": INSIDE,
        f"Week_2_c_l_{EARLY}.txt": b"Name: Cy Twombly (c_l)\n",
    },
    "classroom": {
        f"Week 2/Ada Lovelace - {NB}": WORK,
        "Week 2/Ada Lovelace - tools.py": b"ada",
        f"Week 2/{LESSON} - Bo Núñez.zip": INSIDE,
        f"Week 2/Cy Twombly - {LESSON}.pdf": b"%PDF",
    },
    "folders": {
        f"in/Lovelace, Ada/{NB}": WORK,
        "in/Lovelace, Ada/tools.py": b"ada",
        "in/0082.zip": INSIDE,
        "in/cy_twombly/": b"",
    },
}


def find(tmp_path, files, people=None, name="download.zip", **options):
    (tmp_path / "scratch").mkdir(exist_ok=True)
    roster = people and Roster(people, **options)
    return find_submissions([save(tmp_path / name, zipped(files))], tmp_path / "scratch", roster)


def owner(submission):
    return next(iter(submission.match.people), None)


@pytest.mark.parametrize("roster", [None, [CY, BO, ADA]], ids=["alone", "roster"])
@pytest.mark.parametrize("platform", DOWNLOADS)
def test_each_person_is_one_student_with_their_own_files(tmp_path, platform, roster):
    found = find(tmp_path, DOWNLOADS[platform], roster)
    assert len(found) == len({one.student for one in found}) == 3, found
    tools = {
        one.files[(*one.folder, "tools.py")].read_bytes(): owner(one) for one in found if one.lesson
    }
    [cy] = [one for one in found if one.problem]
    assert tools.keys() == {b"ada", b"bo"}
    assert not roster or (tools, owner(cy)) == ({b"ada": ADA, b"bo": BO}, CY)
    assert not any("tools" in " ".join([*one.documents, *one.left_out]) for one in found)
    assert any("as late" in " ".join(one.notes) for one in found) == (platform == "canvas")


def test_several_downloads_and_attempts_belong_to_one_student(tmp_path):
    attempts = {f"hw_{user}_{when}_{NB}": WORK for user in ("ada", "bo") for when in (EARLY, LATE)}
    found = find(tmp_path, {"week1.zip": zipped(attempts), "week2.zip": zipped(attempts)})
    assert [one.student for one in found] == ["ada"] * 4 + ["bo"] * 4


def test_nameless_files_from_drive_are_kept_apart(tmp_path):
    names = (NB, f"{LESSON}(1).ipynb", "hw.ipynb", "hw(1).ipynb")
    found = find(tmp_path, {f"W/{n}": WORK for n in names}, name="W-20261101T090000Z-1-001.zip")
    assert len({one.student for one in found}) == 4
    assert {one.file for one in found if one.match.doubt} == {*names[:2]}


@pytest.mark.parametrize(
    ("file", "id_", "maybe"),
    [
        ("Wei Li/x.ipynb", None, "12"),
        ("liwei_2_55_x.ipynb", "2", ""),
        ("liwei_77_55_x.ipynb", None, "12"),
        ("lovelaceada_1_55_x.ipynb", None, "1007"),
        ("Wei Li_2_assignsubmission_file/x.ipynb", None, "12"),
        ("Wei Li_77_assignsubmission_file/x.ipynb", None, "12"),
        ("Participant_2_assignsubmission_file/x.ipynb", None, ""),
        ("newcomerzed_2_55_x.ipynb", None, "2"),
        ("lovelaceaugusta_7_55_x.ipynb", "007", ""),
        ("07/Bo Núñez.ipynb", "0082", ""),
        ("Bo N/07.ipynb", None, "0082"),
        ("Wei Li (0082).ipynb", None, "008212"),
        ("Ada_Lovelace_hw2 final.ipynb", "007", ""),
        ("Núñez_007.ipynb", None, "0070082"),
        ("hw2_007.ipynb", "007", ""),
        ("Mary Ada Lovelace.ipynb", None, "007"),
        ("Ada.ipynb", None, "007"),
        ("hw_2.ipynb", None, ""),
        ("Ada Lovelace (1).ipynb", "007", ""),
        ("hw_0082.ipynb", "0082", ""),
        ("BO NUNEZ.ipynb", "0082", ""),
        ("hw - Bo Nu\u0301n\u0303ez.ipynb", "0082", ""),
        ("mon/Ada Lovelace/ps1/x.ipynb", "007", ""),
        ("Ada Lovelace/Bo Núñez.ipynb", None, "0070082"),
    ],
)
def test_the_roster_never_guesses(tmp_path, file, id_, maybe):
    people = [Person("1", "Wei Li"), Person("2", "Li Wei"), ADA, BO]
    found = find(tmp_path, {file: WORK, "zz/other.ipynb": WORK}, people)
    [one] = [one for one in found if one.file == file]
    assert (owner(one) and owner(one).id, "".join(p.id for p in one.match.maybe)) == (id_, maybe)
    assert bool(id_) != ("unclear" in " ".join(one.notes))


def test_namesakes_are_told_apart_by_moodles_worksheet_or_not_at_all(tmp_path):
    files = {f"Ada Lovelace_{number}_assignsubmission_file/{NB}": WORK for number in (11, 12)}
    assert [one.match[:2] for one in find(tmp_path, files, [ADA])] == [((), (ADA,))] * 2
    worksheet = [Person(f"Participant {number}", "Ada Lovelace") for number in (11, 12)]
    found = find(tmp_path, files, worksheet, numbered_by_moodle=True)
    assert [owner(one) for one in found] == worksheet


def test_nobody_vanishes_from_a_download(tmp_path):
    solutions = editions.solutions_edition(SOURCES[0])
    section = zipped({f"Ada Lovelace/{NB}": WORK, "Cy Twombly/work.pdf": b"%PDF"})
    files = {
        "monday.zip": section,
        "tuesday.zip": zipped({"Ada Lovelace.ipynb": WORK}),
        "Bo Núñez_5_assignsubmission_file/a.zip": zipped({"solutions/a.ipynb": solutions}),
        f". Sukarno_6_assignsubmission_file/{NB}": WORK,
        **{f"Di/{name}": WORK for name in (NB, "pyvenv.cfg", "lib/x.ipynb")},
    }
    found = [(one.student, one.is_solutions) for one in find(tmp_path, files, [ADA, BO, CY])]
    names = [". Sukarno (6)", str(ADA), str(ADA), str(BO), str(CY), "Di"]
    assert found == [(name, name == str(BO)) for name in names]


def test_names_in_utf8_need_no_flag(tmp_path):
    archive = zipped({"Bo N____ez.ipynb": WORK}).replace(b"N____ez", "Núñez".encode())
    [one] = find_submissions([save(tmp_path / "mac.zip", archive)], tmp_path)
    assert one.student == "Bo Núñez"


def test_no_name_leads_out_of_the_scratch_folder(tmp_path):
    names = ["../../up.py", str(tmp_path / "absolute.py"), "..\\..\\back.py", "C:/drive.py"]
    inner = zipped({NB: WORK} | dict.fromkeys(names, b"x"))
    ada, _ = (one for one in find(tmp_path, {"ada.zip": inner, "bo.ipynb": WORK}) if one.lesson)
    assert {path.name for path in tmp_path.iterdir()} == {"download.zip", "scratch"}
    assert all(path.name.isdigit() for path in (tmp_path / "scratch").iterdir())
    assert len(ada.files) == 5
    assert not any(part == ".." or set(part) & set(":/\\") for k in ada.files for part in k)


def nested(depth):
    return zipped({"deeper.zip": nested(depth - 1)} if depth > 1 else {NB: WORK})


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (zipped({"zeros": bytes(2 * 10**6)}), "limit of 1 MB"),
        (zipped({f"{n}.zip": zipped({"zeros": bytes(10**5 * 4)}) for n in range(3)}), "of 1 MB"),
        (zipped({str(n): b"" for n in range(21)}), "limit of 20 files"),
        (nested(4), "more than 4 deep"),
        (zipped({NB: WORK})[:-30], "damaged"),
        (zipped({}), "is empty"),
    ],
    ids=["size", "size in all", "count", "depth", "damaged", "empty"],
)
def test_a_bad_archive_is_refused_and_spares_the_class(tmp_path, monkeypatch, archive, cause):
    monkeypatch.setattr(unpacking, "INNER_ARCHIVE", Size(1, 20))
    ada, bo = find(tmp_path, {"ada.zip": archive, "bo.zip": nested(3)})
    assert (ada.student, bo.student, bo.lesson) == ("ada", "bo", LESSON) and cause in ada.problem
    assert sum(path.stat().st_size for path in (tmp_path / "scratch").iterdir()) < 10**6


def test_a_download_over_the_limit_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "ARCHIVE", Size(1, 20))
    with pytest.raises(ValueError, match="over the limit of 1 MB"):
        find(tmp_path, {NB: WORK, "zeros": bytes(2 * 10**6)})
    assert not list((tmp_path / "scratch").iterdir())


TEAMS = [
    Person("11", "Ann Birch", groups=("Team Red",)),
    Person("12", "Ben Cedar", groups=("Team Blue",)),
    Person("13", "Cai Dale", groups=("Team Red",)),
]


@pytest.mark.parametrize(
    ("file", "owners", "maybe"),
    [
        ("Team Red_12_assignsubmission_file/x.ipynb", "11 13", ""),
        ("Team Red_12_assignsubmission_file_x.ipynb", "11 13", ""),
        ("Team Red-Ann Birch_11_assignsubmission_file_/x.ipynb", "11", ""),
        ("Ben's team_12_assignsubmission_file/x.ipynb", "", "12"),
        ("Participant_12_assignsubmission_file/x.ipynb", "12", ""),
        ("teamred_13_5001_x.ipynb", "11 13", ""),
        ("teamred_12_5001_x.ipynb", "", "12 11 13"),
        ("teamgreen_12_5001_x.ipynb", "", "12"),
        ("birchann_11_5001_x.ipynb", "11", ""),
        ("Team Red.ipynb", "11 13", ""),
        ("week 2/team_red/x.ipynb", "11 13", ""),
        ("Team Red/Ann Birch.ipynb", "11", "11 13"),
    ],
)
def test_a_groups_work_goes_to_its_members_and_to_nobody_else(tmp_path, file, owners, maybe):
    found = find(tmp_path, {file: WORK, "zz/other.ipynb": WORK}, TEAMS, numbered_by_moodle=True)
    [one] = [one for one in found if one.file == file]
    assert [" ".join(p.id for p in people) for people in one.match[:2]] == [owners, maybe]


def test_a_folder_of_strangers_is_not_taken_for_a_groups_work(tmp_path):
    files = {"Team Red/Annie.ipynb": WORK, "Team Red/Zed.ipynb": WORK, "Team Red/Zed.txt": b"x"}
    found = find(tmp_path, files | {"Ben Cedar.ipynb": WORK}, TEAMS)
    assert [owner(one) for one in found] == [TEAMS[1], None, None, None]
    assert all(len(one.files) <= 1 for one in found)


@pytest.mark.parametrize("roster", [None, [ADA, BO]], ids=["alone", "roster"])
def test_a_flat_folder_lends_nobody_anothers_files(tmp_path, roster):
    files = {
        "Ada Lovelace.ipynb": answered("import tools, shared", "open('notes.txt')"),
        "Ada Lovelace - tools.py": b"ada",
        "Bo Núñez.ipynb": answered(),
        "Bo Núñez - essay.txt": b"",
        **dict.fromkeys(["notes.txt", "shared.py", "exam/answers.txt"], b"the teacher's"),
    }
    ada, bo = (one for one in find(tmp_path, files, roster) if one.lesson)
    assert {path.read_bytes() for path in ada.files.values()} == {ada.path.read_bytes(), b"ada"}
    assert ("tools.py",) in ada.files and ("essay.txt",) in bo.files
    assert ada.left_out.keys() == {"notes.txt", "shared.py"} and not bo.left_out

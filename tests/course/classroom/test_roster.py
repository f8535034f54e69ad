"""A class list gives the same people however it was saved."""

import pytest
from handing_in import zipped

from ppo_lite.course.classroom.grading.roster import read_roster

PLAIN = "id,name\n007,Zoë Núñez\n82,Bo O’Neil\n"
SAVED = {
    "plain": PLAIN.encode(),
    "bom_and_crlf": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old_mac": PLAIN.replace("\n", "\r").encode(),
    "excel_in_europe": PLAIN.replace(",", ";").encode("cp1252"),
    "unicode_text": PLAIN.replace(",", "\t").encode("utf-16"),
    "title_and_gaps": 'sep=,\nMy class,,\n\n Name , ID ,\nZoë  Núñez,="007",\n,,\nBo O’Neil, 82\n',
    "blackboard": '"Last Name"\t"First Name"\t"Username"\t"Student ID"\n'
    '"Núñez"\t"Zoë"\t"zn"\t"007"\n"O’Neil"\t"Bo"\t"bo"\t"82"\n',
    "canvas": "Student,ID,SIS User ID,SIS Login ID,Section,Week 2 (51)\n,,,,,Manual Posting\n"
    "    Points Possible,,,,,5\nZoë Núñez,007,,zn,A,\nBo O’Neil,82,,bo,A,\n",
    "moodle": "First name,Surname,ID number,Email address\nZoë,Núñez,007,z@x\nBo,O’Neil,82,b@x\n",
}


def read(tmp_path, content):
    path = tmp_path / "roster.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_roster(path)


@pytest.mark.parametrize("form", SAVED)
def test_the_people_are_the_same(tmp_path, form):
    people = [person[:2] for person in read(tmp_path, SAVED[form]).people]
    assert people == [("007", "Zoë Núñez"), ("82", "Bo O’Neil")]


def test_any_of_an_exports_ids_finds_a_person(tmp_path):
    roster = read(tmp_path, SAVED["blackboard"])
    assert roster.with_id("ZN") == roster.with_id("7") == roster.with_name("nunez, zoe")
    assert roster.with_id("ZN") == roster.people[:1] and not roster.with_name("Zoë")
    worksheet = read(tmp_path, 'Identifier,"Full name"\n"Participant 12",Ada L\n')
    assert worksheet.numbered_by_moodle and worksheet.with_id("12") == worksheet.people
    classroom = read(tmp_path, "Last Name,First Name,Email Address\nDate,,\nPoints,,\nL,Ada,a@x\n")
    assert [person[:2] for person in classroom.people] == [("a@x", "Ada L")]


@pytest.mark.parametrize("cell", ["1000.0", "1000,0", "1000.00", "1,000", "1 000", "'01000"])
def test_an_id_that_a_program_rewrote_still_matches(tmp_path, cell):
    roster = read(tmp_path, f";id;name\n0;{cell};Ada\n1;nan;Bo\n2;nan;Cy\n3;1.0;Di\n")
    assert roster.with_id("1000") == roster.people[:1]
    assert [person.id for person in roster.people[1:]] == ["", "", "1"]


@pytest.mark.parametrize(
    "content",
    [
        "Identifier,Full name,Group\nParticipant 1,A B,Team 1\nParticipant 2,C D,-\n",
        'First name,Last name,ID number,Groups\nA,B,1,"Monday, Team 1"\nC,D,2,Monday\n',
        "name,canvas_user_id,user_id,login_id,group_name\nA B,1,8,a,Team 1\nC D,2,9,c,\n",
    ],
)
def test_groups_are_read_from_each_export(tmp_path, content):
    roster = read(tmp_path, content)
    assert roster.in_group("team1") == roster.with_id("1") == roster.people[:1]
    assert not roster.in_group("")


def test_ids_that_differ_in_their_zeros_are_two_people(tmp_path):
    roster = read(tmp_path, "id,name\n07,A B\n7,C D\n")
    assert roster.with_id("07") == roster.people[:1] and roster.with_id("007") == roster.people


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "columns id and name"),
        ("1,Ada\n", "columns id and name"),
        ("id,name\n", "lists nobody"),
        ("id,name\n1,Ada\n1,Bo\n", "lists 1 twice, on lines 2 and 3"),
        ("id,name\n1,Lovelace, Ada\n", "line 2, has more cells"),
        ('id,name\n1,"Ada\n2,Bo\n', "not CSV"),
        ("id,name\n2.02612E+11,Ada\n", "rounded the id"),
        ("id,name\n2e+16,Ada\n", "rounded the id"),
        (zipped({"xl/workbook.xml": bytes(range(256))}), "Save it as CSV UTF-8"),
    ],
)
def test_a_roster_that_cannot_be_trusted_is_refused(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)

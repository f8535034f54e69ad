"""The parts of the book's builder that need no browser."""

import json
from itertools import product
from pathlib import Path

import pytest
from bookmaking import frames, publishing, running, staging
from bookmaking.grid import PLAYGROUND, Control, thinned
from bookmaking.outputs import Results
from bookmaking.quoting import Text
from nbclient.exceptions import CellExecutionError

from ppo_lite.course import choice, explore, playground, plots, slider
from ppo_lite.course.display.figures import HEIGHT, render
from ppo_lite.course.display.playground import BUILT_IN, DESCRIPTION, TASKS, Option, Playground

ROOT = Path(__file__).parents[2]

LESSON = """\
# %% [markdown]
# Some prose.

# %% tags=["widget"]
from ppo_lite.course import explore, plots, slider

__import__("tqdm.notebook").notebook.tqdm(total=1, desc="a download")
top = 1
print("<b>a & b</b>")
explore(lambda x: plots.lines([0, 1], {"y": [x, top]}), 'A "<line>".', x=slider("x<", [2, 3], 3))

# %%
top = 100

# %% tags=["claim"]
assert False
"""


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def contents(folder):
    files = [path for path in folder.iterdir() if path.name != publishing.MANIFEST]
    return {path.name: path.read_text(encoding="utf-8") for path in files}


def test_a_second_build_replaces_its_own_files_and_keeps_the_users(tmp_path):
    publishing.install(write(tmp_path / "first", page="old", gone="old"), tmp_path / "book")
    write(tmp_path / "book", CNAME="mine")
    publishing.install(write(tmp_path / "second", page="new"), tmp_path / "book")
    assert contents(tmp_path / "book") == {"page": "new", "CNAME": "mine"}

    with pytest.raises(ValueError, match="did not make .*CNAME"):
        publishing.install(write(tmp_path / "third", page="3", CNAME="3"), tmp_path / "book")
    assert contents(tmp_path / "book") == {"page": "new", "CNAME": "mine"}


def test_a_folder_with_other_files_is_refused_and_so_is_a_file(tmp_path):
    mine = write(tmp_path / "mine", page="mine")
    with pytest.raises(ValueError, match="no earlier book"):
        publishing.install(write(tmp_path / "site", page="new"), mine)
    for path in (mine / "page", mine / "page" / "book"):
        with pytest.raises(ValueError, match="is a file"):
            publishing.made_earlier(path)
    assert contents(mine) == {"page": "mine"}


def control(count, start=0, is_menu=False):
    return Control("x", is_menu, [(str(value), value) for value in range(count)], start)


def test_thinning_keeps_menus_and_short_sliders_and_a_sliders_start_and_ends():
    controls = [control(6, is_menu=True), control(3), control(40, start=13)]
    assert thinned(controls, most=720) == controls
    menu, short, long = thinned(controls, most=250)
    assert [menu, short] == controls[:2] and 6 * 3 * len(long.stops) <= 250
    assert [long.stops[index][1] for index in (0, long.start, -1)] == [0, 13, 39]
    with pytest.raises(ValueError, match="cannot be thinned"):
        thinned(controls, most=20)


def test_frames_count_through_the_settings_with_the_last_control_fastest(tmp_path):
    def draw(name, top):
        return plots.lines([0, 1], {name: [0, top]})

    explore(draw, "A line.", name=choice("name", ["a", "b"]), top=slider("top", [1, 5], start=5))
    frames.record(str(tmp_path / "frames"))
    for number, setting in enumerate(product("ab", (1, 5))):
        png, _ = render([draw(*setting)], HEIGHT)
        assert (tmp_path / "frames" / f"{number}.png").read_bytes() == png


def test_only_a_change_of_code_makes_a_lesson_run_again(tmp_path, monkeypatch):
    def place(text):
        return running.place_in(tmp_path, write(tmp_path, **{"00_a.py": text}) / "00_a.py")

    assert place(LESSON) == place(LESSON.replace("Some prose", "Other prose"))
    assert place(LESSON) == place(LESSON.replace("assert False", "assert 0"))
    assert place(LESSON) != place(LESSON.replace("top = 100", "top = 10"))

    package = tmp_path / "package"
    package.mkdir()
    monkeypatch.setattr(running, "PACKAGE", package)
    before = place(LESSON)
    write(package, **{"objectives.py": "epsilon = 0.3"})
    assert place(LESSON) != before


def test_a_quotation_must_be_in_exactly_one_place():
    text = Text("lesson 99", "One goat.\n\n$$\nx = 1 . \\tag{2}\n$$\n\nTwo goats.")
    assert text.quote("Two") == "Two goats." and text.formula("tag{2}") == "$$\nx = 1\n$$"
    for words, count in (("goat", 2), ("sheep", 0)):
        with pytest.raises(ValueError, match=f"'{words}'.*lesson 99, and is in {count}"):
            text.quote(words)


def test_the_books_own_pages_find_what_they_quote_and_no_page_has_a_claim(tmp_path):
    staging.stage(ROOT, {}, tmp_path)
    pages = {page.stem: page.read_text(encoding="utf-8") for page in tmp_path.glob("*.md")}
    assert {source.stem for source in (ROOT / "notebooks" / "source").glob("*.py")} < set(pages)
    assert r"L^{\text{CLIP}}(\theta) =" in pages["slides"] and "**1. Collect**" in pages["sheet"]
    assert not [name for name, text in pages.items() if "# Claim" in text or "### BEGIN" in text]


@pytest.mark.slow
def test_frames_are_drawn_before_later_cells_run_and_text_is_escaped(tmp_path):
    running.run(write(tmp_path, **{"00_a.py": LESSON}) / "00_a.py", tmp_path / "kept")
    png, _ = render([plots.lines([0, 1], {"y": [2, 1]})])
    assert (tmp_path / "kept" / "0" / "0.png").read_bytes() == png

    printed, widget = Results(tmp_path / "kept", tmp_path / "files", "figures").html(0)
    assert "&lt;b&gt;a &amp; b" in printed and 'alt="A &quot;&lt;line&gt;&quot;."' in widget
    assert "Precomputed for x&lt; = 3" in widget and 'src="figures/0/1.png"' in widget


@pytest.mark.slow
def test_a_lesson_that_skips_its_widget_fails_and_leaves_nothing_in_the_cache(tmp_path):
    source = write(tmp_path, **{"00_a.py": '# %% tags=["widget"]\nmodels = None\n'}) / "00_a.py"
    with pytest.raises(CellExecutionError, match="made no widget"):
        running.run(source, tmp_path / "cache" / "kept")
    assert not list((tmp_path / "cache").iterdir())


@pytest.mark.slow
def test_a_playgrounds_frame_is_what_pressing_train_draws(tmp_path, monkeypatch):
    for task in list(TASKS)[:-1]:
        monkeypatch.delitem(TASKS, task)
    monkeypatch.setitem(PLAYGROUND, "rate", (0.01,))
    monkeypatch.setitem(BUILT_IN, "diverging", Option(lambda: lambda mb: mb.ratio.mean() / 0))
    playground(seed=3)
    frames.record(str(tmp_path / "frames"))
    about = json.loads((tmp_path / "frames" / "widget.json").read_text(encoding="utf-8"))
    settings = list(product(*(each["labels"] for each in about["controls"])))
    assert about["description"] == DESCRIPTION and len(settings) == 2 * len(BUILT_IN)

    game = Playground(BUILT_IN, seed=3)
    game.train()
    game.objective.value, game.epochs.value = "unclipped", 1
    game.train()
    number = settings.index((game.task.value, "unclipped", "1", "0.01"))
    assert (tmp_path / "frames" / f"{number}.png").read_bytes() == game.draw(game.task.value)[0]

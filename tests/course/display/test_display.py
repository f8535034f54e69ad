"""Figures, widgets and animations. The lessons' own widgets are driven in their last claim."""

import base64
import io
import os
from colorsys import rgb_to_hls

import gymnasium as gym
import ipywidgets
import numpy as np
import pytest
import torch
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image
from toys import TINY

import ppo_lite as ppo
from ppo_lite.course import choice, cliff_env, drive_widgets, explore, plots, slider, watch
from ppo_lite.course.display import figures, stills, widgets
from ppo_lite.course.display.palette import GREY, INDIGO, RESERVED, styles


@pytest.fixture
def shown(monkeypatch):
    bundles = []
    monkeypatch.setattr(figures, "display", lambda bundle, **_: bundles.append(bundle))
    monkeypatch.setattr(widgets, "_explorers", {})
    return bundles


def picture(bundle):
    return Image.open(io.BytesIO(base64.b64decode(bundle["image/png"])))


def test_a_widget_is_also_a_picture_and_is_driven_to_every_extreme(shown):
    seen = []

    def draw(x, sign):
        seen.append((x, sign))
        return plots.lines([0, 1], {"line": [0, x * int(sign)]})

    explore(draw, 'A "line"', x=slider("x", [1, 2, 3], start=2), sign=choice("sign", ["1", "-1"]))
    assert stills.WIDGET_MIME in shown[0] and picture(shown[0]).width > 500
    assert drive_widgets() == 1 and seen[-1] == (2, "1")
    assert {(1, "1"), (1, "-1"), (3, "1"), (3, "-1")} <= set(seen)
    assert "A &quot;line&quot;" in shown[1]["text/html"]
    assert 'alt="A &quot;line&quot;"' in widgets._explorers['A "line"'].picture.value


def test_a_widget_states_its_settings_and_says_when_it_is_drawing_or_was_interrupted(shown):
    statuses = []

    def draw(x):
        statuses.extend(each.status.value for each in widgets._explorers.values())
        if x == 3:
            raise KeyboardInterrupt
        return plots.lines([0, 1], {"line": [0, x]})

    control = slider("x <b>", [1, 2, 3], start=1)
    explore(draw, "line", x=control)
    explorer = widgets._explorers["line"]
    control.value = 2
    assert "Showing x &lt;b&gt; = 2" in explorer.picture.value and "Drawing" in statuses[-1]
    assert explorer.status.layout.display == "none"
    control.value = 3
    assert "= 2" in explorer.picture.value and "Interrupted" in explorer.status.value

    for bundle in shown:
        stills.without_widget(bundle)
    assert stills.WIDGET_MIME not in shown[0] and "<img" not in shown[1]["text/html"]
    assert "still picture, with x &lt;b&gt; = 1. Run the cell" in shown[1]["text/html"]


def test_a_widget_needs_nothing_that_ipywidgets_7_lacks(shown, monkeypatch):
    monkeypatch.delattr(ipywidgets, "Stack", raising=False)
    monkeypatch.delattr(ipywidgets.Widget, "_repr_mimebundle_", raising=False)
    explore(lambda x: plots.lines([0, 1], {"y": [0, x]}), "line", x=slider("x", [1, 2], start=1))
    assert shown[0][stills.WIDGET_MIME]["model_id"] == widgets._explorers["line"].box.model_id
    assert drive_widgets() == 1


def test_a_widget_that_breaks_says_so_and_fails_its_drive(shown):
    control = slider("x", [0, 1], start=1)
    explore(lambda x: plots.lines([0], {"y": [1 / x]}), "broken", x=control)
    with pytest.raises(ZeroDivisionError):
        drive_widgets()
    assert "ZeroDivisionError" in widgets._explorers["broken"].picture.value


def test_a_widget_that_ignores_its_controls_fails_its_drive(shown):
    explore(lambda x: plots.lines([0], {"y": [1]}), "deaf", x=slider("x", [0, 1], start=1))
    with pytest.raises(AssertionError, match="No control changes"):
        drive_widgets()


def test_seeds_are_drawn_as_their_iqm_with_a_band():
    axes = Figure().subplots()
    plots.lines([0, 1], {"y": [[0, 0], [1, 2], [3, 4], [100, 100]]})(axes)
    assert axes.lines[0].get_ydata().tolist() == [2, 3] and len(axes.collections) == 1


def test_a_baseline_is_grey_and_has_a_line_through_its_iqm():
    axes, samples = Figure().subplots(), {"a": [0, 1, 3, 9], "b": [5, 6], "c": [7, 8]}
    plots.scores(samples, baseline="a")(axes)
    assert list(axes.lines[0].get_xdata()) == [2, 2]
    assert [line.get_color() for line in axes.lines] == [GREY] * 4 + [INDIGO] * 6
    with pytest.raises(ValueError, match="baseline"):
        plots.scores(samples, baseline="d")


def test_predictions_are_dots_beside_the_diagonal():
    axes = Figure().subplots()
    plots.predictions([2, 0, 1], [5, 6, 7])(axes)
    diagonal, dots = axes.lines
    assert diagonal.get_xydata().tolist() == [[0, 0], [2, 2]] and dots.get_linestyle() == "None"


@pytest.mark.parametrize(("kls", "zero"), [([0, 0], True), ([0, 1e4], True), ([0.1, 0.2], False)])
def test_the_dashboard_has_a_title_and_labels_zero_as_zero(shown, monkeypatch, kls, zero):
    axes = Figure().subplots()
    monkeypatch.setattr(plots, "render", lambda panels, **_: (panels[1](axes) or b"", 1))
    plots.dashboard(ppo.Run.from_rows(None, [{"kl": kl} for kl in kls]), title="Patient E")
    assert axes.figure.get_suptitle() == "Patient E" and "Patient E" in shown[0]["text/plain"]
    assert (axes.get_yticklabels()[0].get_text() == "0") == zero and axes.get_ylim()[1] >= max(kls)


def test_an_objective_keeps_its_hue_and_its_lines_differ_in_shade_and_dashes():
    family = ["clip, ε = 0.1", "clip", "clip, ε = 0.3"]
    found = styles(["clipping", *family, "unclipped"])
    assert found["unclipped"]["color"] == RESERVED["unclipped"]
    assert found["clipping"]["color"] not in RESERVED.values()
    colours = [rgb_to_hls(*to_rgb(found[name]["color"])) for name in family]
    hues, lightness, _ = np.array(colours).T
    assert hues == pytest.approx(rgb_to_hls(*to_rgb(RESERVED["clip"]))[0], abs=0.01)
    assert np.diff(lightness).min() > 0.15 and len({found[n]["linestyle"] for n in family}) == 3


def test_a_table_or_a_function_can_be_watched(shown):
    watch(cliff_env, torch.eye(3)[[2] * 30 + [1] * 20])
    watch(cliff_env, lambda state: 2)
    assert "return 24, terminated after 10 steps" in shown[1]["text/html"]
    assert "return -4, terminated after 5 steps" in shown[3]["text/html"]
    assert picture(shown[2]).n_frames == 6


def test_watching_needs_no_display_and_keeps_long_episodes_small(shown):
    environment = dict(os.environ)
    watch("Pendulum-v1", max_steps=120)
    environment["PATH"] = os.environ["PATH"]  # on Windows, importing pygame adds its folder
    assert 30 < picture(shown[0]).n_frames <= 101 and environment == dict(os.environ)
    assert "still going after 120 steps" in shown[1]["text/html"]
    with pytest.raises(ValueError, match="rgb_array"):
        watch(lambda: gym.make("CartPole-v1"))


@pytest.mark.parametrize("rows", [[], [{"kl": 0.0, "episode_return": float("nan")}]])
def test_the_dashboard_takes_any_run(shown, rows):
    run = ppo.train("CartPole-v1", config=TINY)
    assert {key for key, *_ in plots.DASHBOARD} <= set(run.history)
    plots.dashboard(ppo.Run.from_rows(None, rows))
    plots.dashboard(ppo.Run.from_rows(None, rows), reference=run)
    assert picture(shown[0]).tobytes() != picture(shown[2]).tobytes()


def test_a_stored_notebook_keeps_no_text_of_a_downloads_bar():
    bar = {stills.WIDGET_MIME: {"model_id": "a"}, "text/plain": "config.json:   0%|"}
    stills.without_widget(bar)
    assert bar == {"text/plain": ""}


def test_pale_bands_keep_their_hue_in_a_stored_figure(tmp_path):
    x = np.linspace(0, 1, 50)

    def bands(axes):
        for row, colour in enumerate(("#CC79A7", "#D55E00", "#E69F00", "#009E73", "#0072B2")):
            axes.plot(x, np.sin(9 * x + row), color=colour)
            axes.fill_between(x, row + 2, row + 2.8, color=colour, alpha=0.15, linewidth=0)

    png, _ = figures.render([bands], path=tmp_path / "exact.png")
    exact = Image.open(tmp_path / "exact.png").convert("RGB")
    error = np.abs(np.array(Image.open(io.BytesIO(png)).convert("RGB"), int) - np.array(exact))
    large_areas = [colour for count, colour in exact.getcolors(10**6) if count > 10_000]
    assert len(large_areas) == 6  # with the white
    assert max(error[(np.array(exact) == each).all(-1)].max() for each in large_areas) <= 1

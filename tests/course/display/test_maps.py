"""A map puts each number, arrow and path where it belongs."""

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from ppo_lite.course import make_cliff, maps

CLIFF = make_cliff()


def drawn(panel):
    axes = Figure().subplots()
    panel(axes)
    return axes


def test_numbers_stand_in_their_squares_unless_unreachable_or_unknown():
    numbers = torch.arange(50.0)
    numbers[1], numbers[2] = torch.nan, -0.01
    texts = {
        text.get_position(): text.get_text() for text in drawn(maps.coast(CLIFF, numbers)).texts
    }
    assert texts[5, 3] == "35.0" and texts[2, 0] == "0.0"
    assert (1, 0) not in texts and (0, 1) not in texts and len(texts) == 50 - 10 - 1


@pytest.mark.parametrize("action", range(3))
def test_an_arrow_points_to_the_row_that_its_action_leads_to(action):
    axes = drawn(maps.coast(CLIFF, policy=CLIFF.in_fog(torch.eye(3)[action])))
    assert len(axes.patches) == 9 + 8 + 7 + 6 and axes.yaxis_inverted()
    tip = axes.patches[0].get_xy()[0]  # of the first square's arrow
    assert np.sign(tip[1].round(6)) == action - 1


def test_the_triangle_has_seaward_across_and_inland_upwards():
    path = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]])
    axes = drawn(maps.fog_landscape(lambda probs: probs[2], {"clip": path}))
    assert np.allclose(axes.lines[0].get_xydata(), [[0.2, 0.5], [0.7, 0.1]])
    contours = axes.collections[1]
    level, line = contours.levels[3], contours.get_paths()[3].vertices
    assert np.allclose(line[:, 0], level, atol=1e-5) and line.sum(1).max() < 1.001


def test_a_path_keeps_the_colour_that_it_has_among_others():
    path = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]])
    paths = {"trust": path, "decoupled": path}

    def colours(shown, **more):
        axes = drawn(maps.fog_landscape(lambda probs: probs[2], shown, **more))
        return {line.get_label(): line.get_color() for line in axes.lines}

    alone = {"decoupled": path}
    assert colours(alone, among=paths)["decoupled"] == colours(paths)["decoupled"]
    assert colours(alone)["decoupled"] != colours(paths)["decoupled"]

"""The frames of the goat's worlds, for `watch`."""

import numpy as np
from PIL import Image, ImageDraw

from .cliff import Cliff
from .mdp import TabularMDP

WIDTH, HEIGHT = 720, 400
INK, SEA = "#222222", "#9CCBEA"
BARE, LUSH = np.array([240, 236, 214]), np.array([128, 186, 98])


def frame(mdp: TabularMDP, visited: list[int], words: str) -> np.ndarray:
    """`[HEIGHT, WIDTH, 3]`: the world, with the goat in the last of the `visited` states."""
    image = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen = ImageDraw.Draw(image)
    if isinstance(mdp, Cliff):
        _coast(pen, mdp, visited)
    else:
        _stairs(pen, mdp, visited[-1])
    pen.text((20, 14), words, INK, font_size=34)
    return np.asarray(image)


def ground(mdp: TabularMDP, state: int) -> str:
    """A state's colour: the more it can pay, the greener."""
    if isinstance(mdp, Cliff) and state // mdp.columns == mdp.rows - 1:
        return SEA
    share = float(mdp.rewards[state].max().clamp(min=0) / mdp.rewards.max().clamp(min=1e-6))
    return "#{:02X}{:02X}{:02X}".format(*(BARE + share * (LUSH - BARE)).astype(int))


def _stairs(pen: ImageDraw.ImageDraw, mdp: TabularMDP, here: int) -> None:
    width = WIDTH / len(mdp.states)
    unit = min(6, max(width / 12, 2))
    for state, name in enumerate(mdp.states):
        left, top = state * width, 330 - 180 * state / len(mdp.states)
        pen.rectangle((left, top, left + width, HEIGHT), ground(mdp, state))
        pen.text((left + width / 2, 370), name, INK, anchor="mm", font_size=32)
    x = min(max((here + 0.5) * width, 9 * unit), WIDTH - 9 * unit)  # whole, at either end too
    _goat(pen, x, 330 - 180 * here / len(mdp.states) - 6 * unit, unit)


def _coast(pen: ImageDraw.ImageDraw, cliff: Cliff, visited: list[int]) -> None:
    size = np.array([WIDTH / cliff.columns, (HEIGHT - 64) / cliff.rows])
    corners = [divmod(s, cliff.columns)[::-1] * size + (0, 64) for s in range(len(cliff.states))]
    for state, corner in enumerate(corners):
        pen.rectangle((*corner, *(corner + size)), ground(cliff, state), "white", 2)
    centres = [tuple(corners[state] + size / 2) for state in visited]
    pen.line(centres, "#777777", 4)
    _goat(pen, centres[-1][0], centres[-1][1], size.min() / 18)


def _goat(pen: ImageDraw.ImageDraw, x: float, y: float, unit: float) -> None:
    def at(*numbers: float) -> list[float]:
        return [(y if i % 2 else x) + unit * number for i, number in enumerate(numbers)]

    legs = [(leg, 0, leg, 6) for leg in (-5, -3, 1, 3)]
    for stroke in (*legs, (-6, -1, -7.5, -3), (4.5, -5, 4, -7.5, 2, -8), (6.5, -2.5, 6.5, -0.5)):
        pen.line(at(*stroke), INK, round(0.8 * unit))
    for part in ((-6.5, -3, 4.5, 3), (2.5, -6, 8, -2)):
        pen.ellipse(at(*part), "white", INK, round(0.5 * unit))
    pen.ellipse(at(5.2, -4.8, 6.2, -3.8), INK)

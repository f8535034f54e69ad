"""Lesson 00's diagrams."""

from ...display.canvas import COMPUTE, DATA, WEIGHTS, Canvas, diagram
from ...display.palette import OLIVE, WINE

__all__ = ["agent_loop", "hill"]


@diagram(26)
def agent_loop(c: Canvas) -> None:
    """The agent sends an action to the environment, which answers with a reward and a state."""
    c.box((20, 13), 26, 11, "agent", WEIGHTS)
    c.box((80, 13), 26, 11, "environment", DATA)
    c.arrow((33, 16), (67, 16), bend=-0.25)
    c.arrow((67, 10), (33, 10), bend=-0.25)
    c.text((50, 23), "action $a_t$")
    c.text((50, 3), "reward $r_t$ and next state $s_{t+1}$")


@diagram(44)
def hill(c: Canvas) -> None:
    """Three states: foot, slope and top. Grazing stays put and pays 1, 0 and 4. Moving pays
    nothing, and leads from foot to slope, from slope to top (80%) or foot (20%), and from top to
    foot. After every step, night ends the episode with probability 10%."""
    c.text(
        (6, 40), "after every step, a 10% chance\nthat night ends the episode", WINE, align="left"
    )
    for x, y, name, reward in (
        (14, 14, "foot (start)", 1),
        (50, 22, "slope", 0),
        (86, 30, "top", 4),
    ):
        c.box((x, y), 16, 7, name, COMPUTE)
        c.arrow((x - 3, y + 3.5), (x + 3, y + 3.5), bend=-1.5, colour=OLIVE)
        c.text((x, y + 10.5), f"graze: reward {reward}")
    c.arrow((22, 16), (42, 23), bend=-0.15)
    c.text((31, 23.5), "move")
    c.arrow((58, 24), (78, 31), bend=-0.15)
    c.text((66, 32.5), "move: 80%")
    c.arrow((43, 18.5), (22, 13.5), bend=-0.15, dashed=True)
    c.text((41, 13.2), "move: 20%")
    c.arrow((86, 26.5), (18, 10.5), bend=-0.32)
    c.text((72, 8), "move")

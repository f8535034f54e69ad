"""Lesson 12's diagrams."""

from ...display.canvas import COMPUTE, DATA, WEIGHTS, Canvas, diagram
from ...display.palette import GREY, WINE

__all__ = ["central_critic", "ring_of_rooms"]


@diagram(30)
def ring_of_rooms(c: Canvas) -> None:
    """Six rooms in a ring, three of them burning. Ada and Bo share one fire, and Cy is in a cold
    room, so the team earns 1. Under their rooms is what they observe."""
    for room, (fire, who) in enumerate(zip((1, 0, 0, 1, 1, 0), ("Ada, Bo", "", "Cy", "", "", ""))):
        x = 10 + 16 * room
        c.box((x, 15), 12, 10, "\n".join(filter(None, ["fire" * fire, who])), (COMPUTE, WINE)[fire])
        if room < 5:
            c.arrow((x + 6, 15), (x + 10, 15))
    c.arrow((90, 20), (10, 20), bend=0.15)
    c.text((50, 28.5), "after the last room comes the first", GREY)
    for x, seen in (
        (4, "they see flames,\nand have company"),
        (36, "Cy sees no flames,\nand is alone"),
    ):
        c.text((x, 6), seen, GREY, align="left")
    c.text((82, 6), "the team's reward: 1")


@diagram(42)
def central_critic(c: Canvas) -> None:
    """Each agent's observation goes through one shared actor to that agent's action. For training
    only, one shared critic reads each observation with the global state, and gives a value."""
    c.text((22, 40), "acting", bold=True)
    c.text((77, 40), "training only", bold=True)
    c.box((22, 26), 13, 20, "one actor,\na row at\na time", WEIGHTS)
    c.box((78, 19.5), 13, 33, "one critic,\na row at\na time", WEIGHTS)
    for agent, y in zip("123", (33, 26, 19)):
        for x, start, result in ((6, 9.5, "a"), (62, 65.5, r"\hat{V}")):
            c.box((x, y), 7, 5, f"$o^{agent}$", DATA)
            c.arrow((start, y), (start + 6, y))
            c.arrow((start + 19, y), (start + 25, y))
            c.box((x + 32, y), 7, 5, f"${result}^{agent}$", COMPUTE)
    c.box((56, 7), 19, 6, "global state $s$", DATA)
    c.arrow((65.5, 7), (71.5, 7))

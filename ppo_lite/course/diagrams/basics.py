"""The diagrams of Part I."""

from ..display.palette import GREY, OLIVE, WINE
from .canvas import COMPUTE, DATA, FROZEN, WEIGHTS, Canvas, diagram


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


@diagram(36)
def episode_ends(c: Canvas) -> None:
    """Nine steps of one environment, cut by a termination, a time limit and the end of the
    rollout. All three stop the GAE sum. Only the termination drops the next state's value."""
    for t in range(9):
        x = 6 + 10 * t + 2 * (t // 3)
        c.box((x, 23), 6.5, 6, f"$\\delta_{t}$", COMPUTE)
        if t % 3 != 2:
            c.arrow((x + 6.7, 23), (x + 3.3, 23))
    ends = (
        (32, "terminated", "next value is 0"),
        (64, "truncated", "next value is\n$\\hat V$(final observation)"),
        (96, "rollout stops", "next value is\n$\\hat V$(next observation)"),
    )
    for x, name, value in ends:
        c.axes.plot([x, x], [5, 34], color=WINE, linewidth=2)
        c.text((x - 1.5, 31), name, WINE, align="right", bold=True)
        c.text((x - 1.5, 12), value, align="right")
    c.text(
        (50, 1.5), "time runs to the right; the sum flows to the left, and never across a bar", GREY
    )


@diagram(36)
def batch_reuse(c: Canvas) -> None:
    """A rollout of N environments by T steps is flattened into one batch. Each of K epochs
    shuffles the batch and cuts it into minibatches of M samples, one optimiser step each."""
    for n in range(4):
        for t in range(6):
            c.box((9 + 4 * t, 11 + 4.5 * n), 3.2, 3.6, "", DATA)
    c.text((19, 32), "one rollout: $N \\times T$ samples", bold=True)
    c.text((19, 5.5), "$T$ steps")
    c.axes.text(3.5, 17.7, "$N$ environments", rotation=90, ha="center", va="center", size=9)
    c.arrow((33, 17.7), (45, 17.7))
    c.text((39, 20.5), "shuffle")
    c.text((77, 32), "one update: $K$ epochs", bold=True)
    for y, name in ((25, "epoch 1"), (18.5, "epoch 2"), (10.5, "epoch $K$")):
        c.text((47, y), name, align="left")
        for x in (64, 78, 92):
            c.box((x, y), 13, 4.6, "$M$ samples", DATA)
    c.text((78, 14.5), "...")
    c.text((78, 4.5), "one optimiser step per minibatch")


@diagram(47)
def shared_weights(c: Canvas) -> None:
    """Three computations, for acting, training and evaluating, take inputs of different shapes.
    All read one set of parameters, which the optimiser alone writes to."""
    views = (
        (15, "$N$ observations\n(one step)", "act_model"),
        (44, "1 observation", "eval_model"),
        (73, "$M$ observations\n(a minibatch)", "train_model"),
    )
    for x, inputs, name in views:
        c.box((x, 41), 23, 9, inputs, DATA)
        c.arrow((x, 36.5), (x, 30.5))
        c.box((x, 27), 23, 7, name, COMPUTE)
        c.arrow((x, 11), (x, 23.5), colour=WEIGHTS)
        c.text((x + 1.2, 17), "reads", WEIGHTS, align="left")
    c.box((44, 6.5), 81, 9, "one set of parameters $\\theta$", WEIGHTS)
    c.arrow((84.5, 27), (84.5, 6.5), bend=-0.45)
    c.text((90.3, 17), "optimiser\nwrites", align="left")


@diagram(40)
def step_and_unroll(c: Canvas) -> None:
    """Acting calls one LSTM cell once and keeps its memory for the next call. Training chains
    copies of the same cell over a stored sequence. Every copy reads the same weights."""
    c.text((15, 37), "acting: one step", bold=True)
    c.text((67, 37), "training: $T$ steps, unrolled", bold=True)
    for x, name in ((15, "$s_t$"), (46, "$s_0$"), (60, "$s_1$"), (74, "$s_2$"), (88, "$s_3$")):
        c.box((x, 30), 7, 5, name, DATA)
        c.arrow((x, 27.5), (x, 23))
        c.box((x, 20), 9, 6, "cell", COMPUTE)
        c.arrow((x, 8), (x, 17), colour=WEIGHTS)
        c.arrow((x - 9.5, 20), (x - 4.5, 20))
    for x in (15, 88):
        c.arrow((x + 4.5, 20), (x + 9.5, 20))
    for middle in (5.5, 24.5, 36.5):
        c.text((middle, 23.3), "memory", GREY)
    c.box((51.5, 4.5), 88, 7, "one set of LSTM weights", WEIGHTS)


@diagram(44)
def timeline(c: Canvas) -> None:
    """One network over time. It acts with its weights fixed, and its outputs are stored. Each
    optimiser step then changes the weights, while the stored outputs stay. The last weights act
    next."""
    stages = (
        "$\\theta_0$\nacts",
        "$\\theta_0$\nratio = 1",
        "$\\theta_1$\nratio ≠ 1",
        "$\\theta_2$\nratio ≠ 1",
        "$\\theta_3$\nacts",
    )
    for i, text in enumerate(stages):
        x = 9 + 20.5 * i
        c.box((x, 28), 13, 10, text, WEIGHTS)
        if i < 4:
            c.arrow((x + 6.5, 28), (x + 14, 28))
        if 0 < i < 4:
            c.text((x + 10.2, 31), "step", WINE)
            c.arrow((x, 13), (x, 23), colour=DATA)
    c.arrow((9, 23), (9, 13))
    c.text((10, 18), "store", align="left")
    c.box(
        (40, 8),
        75,
        10,
        "the old policy: log-probabilities and values from $\\theta_0$\n(OLDNEGLOGPAC, OLDVPRED)",
        DATA,
    )
    c.arrow((91, 23), (91, 13))
    c.box((91, 8), 15, 10, "the next\nold policy", DATA)
    for start, end, name in ((2.5, 15.5, "rollout"), (23, 82, "update"), (84.5, 97.5, "rollout")):
        c.axes.plot([start, end], [37, 37], color=GREY, linewidth=1.2)
        c.text(((start + end) / 2, 40), name, bold=True)


@diagram(46)
def two_ways(c: Canvas) -> None:
    """Left: the live network acts, and its log-probabilities are stored as the ratio's
    denominator. Right: the live network acts, and a frozen copy, synced before each update,
    recomputes the denominator."""
    c.axes.plot([50, 50], [1, 45], color=GREY, linewidth=0.8)
    for x, title in ((0, "store the outputs (ppo2)"), (52, "store the weights (ppo1)")):
        c.text((x + 24, 43), title, bold=True)
        c.box((x + 9, 31), 16, 11, "pi\nacts, and\nis trained", WEIGHTS)
        c.box((x + 24, 5.5), 30, 7, "ratio = new / old", COMPUTE)
        c.arrow((x + 9, 25.5), (x + 17, 9))
        c.text((x + 10.5, 16), "new", align="right")
        c.arrow((x + 39, 25.5), (x + 31, 9))
        c.text((x + 37.5, 16), "old", align="left")
        c.arrow((x + 17, 31), (x + 31, 31), dashed=True)
    c.box((39, 31), 16, 11, "one number\nper sample", DATA)
    c.text((24, 35), "while\nacting")
    c.box((91, 31), 16, 11, "old_pi\nfrozen,\nnever acts", FROZEN)
    c.text((76, 35), "sync before\neach update")

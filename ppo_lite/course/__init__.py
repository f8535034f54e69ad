"""The classroom around the algorithm: exercise checks, figures, widgets and a toy task."""

from ..plumbing.wording import counted
from . import diagrams, plots
from .checker.checking import check, use
from .checker.tallying import tally
from .checker.verdict import Verdict
from .display.figures import prepare, show
from .display.playground import playground
from .display.video import watch
from .display.widgets import choice, drive_widgets, explore, slider
from .tasks.mdp import Episodes, TabularMDP, make_hill
from .tasks.settings import SHORT_RUN
from .tasks.worlds import TabularEnv, hill_env

__all__ = [
    "SHORT_RUN",
    "Episodes",
    "TabularEnv",
    "TabularMDP",
    "Verdict",
    "check",
    "choice",
    "counted",
    "diagrams",
    "drive_widgets",
    "explore",
    "hill_env",
    "make_hill",
    "playground",
    "plots",
    "prepare",
    "show",
    "slider",
    "tally",
    "use",
    "watch",
]

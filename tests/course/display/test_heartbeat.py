"""A long cell shows that it is alive, but only where somebody is watching."""

import pytest
from jupyter_client.manager import run_kernel

SET_UP = """
import time
from ppo_lite.course.display import heartbeat
heartbeat.PATIENCE = 0.1
heartbeat.show_signs_of_life()
heartbeat.show_signs_of_life()
"""


@pytest.mark.slow
def test_a_long_cell_counts_its_seconds_and_then_clears_the_line():
    def shown(code, allow_stdin=True):
        messages = []
        client.execute_interactive(code, allow_stdin=allow_stdin, output_hook=messages.append)
        return [m["content"]["data"]["text/plain"] for m in messages if "data" in m["content"]]

    with run_kernel() as client:
        shown(SET_UP)
        for code in ("time.sleep(1)", "time.sleep(1); 1 / 0"):
            first, *_, last = shown(code)
            assert first.startswith("Still running") and last == ""
        assert shown("time.sleep(0.5)", allow_stdin=False) == []
        shown("heartbeat.PATIENCE = 60")
        assert shown("x = 1") == []

"""What only a real kernel shows: progress bars, notebook-defined functions, and interrupts."""

import time

import pytest
from jupyter_client.manager import start_new_kernel

SET_UP = """
import ppo_lite as ppo
short = ppo.Config(total_steps=100, horizon=16, epochs=1)
endless = ppo.Config(total_steps=10**9)
def mine(mb):
    return (mb.ratio * mb.advantages).mean()
"""


@pytest.fixture(scope="module")
def run_cell():
    manager, client = start_new_kernel()

    def run(code, interrupt_after=None):
        """The cell's status, and all that it displayed. The clock starts at the progress bar."""
        shown = []

        def hook(message):
            if message["msg_type"] in ("stream", "display_data", "error"):
                shown.append(str(message["content"]))
                if interrupt_after and len(shown) == 1:
                    time.sleep(interrupt_after)
                    manager.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=hook, timeout=180, stop_on_error=False)
        return reply["content"]["status"], "".join(shown)

    assert run(SET_UP)[0] == "ok"
    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def test_interrupting_training_leaves_a_usable_kernel(run_cell):
    code = "run = ppo.train('CartPole-v1', mine, short); print(run.history['steps'][-1] >= 100)"
    status, shown = run_cell(code)
    assert status == "ok" and "step/s" in shown and "True" in shown
    assert "nterrupt" in run_cell("ppo.train('CartPole-v1', mine, endless)", interrupt_after=1)[1]
    assert run_cell(code)[0] == "ok"


def test_interrupting_a_comparison_leaves_a_usable_kernel(run_cell):
    code = "print(ppo.compare('CartPole-v1', {{'mine': mine}}, {}, seeds=2, n_jobs=2))"
    status, shown = run_cell(code.format("endless"), interrupt_after=1)
    assert status == "error" and "KeyboardInterrupt" in shown and "run/s" in shown
    status, shown = run_cell(code.format("short"))
    assert status == "ok" and "95% interval" in shown

"""What only a real kernel shows: live curves, notebook-defined functions, and interrupts."""

import pytest
from jupyter_client.manager import start_new_kernel

SET_UP = """
import time
import ppo_lite as ppo
short = ppo.Config(total_steps=100, horizon=16, epochs=1)
endless = ppo.Config(total_steps=10**9)
def mine(mb):
    return (mb.ratio * mb.advantages).mean()
"""


@pytest.fixture(scope="module")
def run_cell():
    manager, client = start_new_kernel()

    def run(code, interrupt_at_picture=0):
        """The cell's status, the outputs that it ends with, and each picture that it showed."""
        outputs, pictures = {}, []

        def hook(message):
            content = message["content"]
            if message["msg_type"] in ("stream", "display_data", "update_display_data", "error"):
                outputs[content.get("transient", {}).get("display_id", len(outputs))] = content
            if picture := content.get("data", {}).get("image/png"):
                pictures.append(picture)
                if len(pictures) == interrupt_at_picture:
                    manager.interrupt_kernel()

        reply = client.execute_interactive(code, output_hook=hook, timeout=180, stop_on_error=False)
        left = [each for each in outputs.values() if each.get("data") != {"text/plain": ""}]
        return reply["content"]["status"], left, pictures

    assert run(SET_UP)[0] == "ok"
    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def test_training_draws_as_it_goes_and_an_interrupt_gives_one_line(run_cell):
    status, outputs, pictures = run_cell("run = ppo.train('CartPole-v1', mine, endless)", 2)
    text, picture, warning = outputs
    assert status == "ok" and len(set(pictures)) >= 3
    assert "Latest training return" in text["data"]["text/plain"]
    assert set(picture["data"]) == {"image/png", "text/plain"}
    assert warning["text"].count("\n") == 1 and "Interrupted at step" in warning["text"]
    assert run_cell("assert run.interrupted; ppo.train('CartPole-v1', mine, short)")[0] == "ok"


@pytest.mark.parametrize("stacked", [False, True])
def test_a_comparison_draws_as_it_goes_and_an_interrupt_gives_one_line(run_cell, stacked):
    code = f"print(ppo.compare('CartPole-v1', {{'mine': mine}}, CONFIG, 2, n_jobs=2, {stacked=}))"
    status, outputs, pictures = run_cell(code.replace("CONFIG", "endless"), 2)
    text, picture, error = outputs
    assert status == "error" and len(set(pictures)) >= 2 and "(mine)" in text["data"]["text/plain"]
    assert "Unfinished" in picture["data"]["text/plain"]
    assert error["ename"] == "KeyboardInterrupt" and len(error["traceback"]) == 1
    status, outputs, _ = run_cell(code.replace("CONFIG", "short"))
    assert status == "ok" and "95% interval" in outputs[-1]["text"]


def test_the_finished_curve_stays_unless_the_cell_shows_a_figure_of_its_own(run_cell):
    slowly = "run = ppo.train('CartPole-v1', mine, ppo.Config(total_steps=2000), callback=nap)\n"
    run_cell("from ppo_lite.course import plots\ndef nap(*_): time.sleep(0.5)")
    [_, curve] = run_cell(slowly)[1]
    assert curve["data"]["text/plain"].startswith("Return of finished episodes")
    [figure, _] = run_cell(f"{slowly}plots.dashboard(run)")[1]
    assert figure["data"]["text/plain"].startswith("Eight diagnostics")
    assert run_cell(slowly.replace("nap)", "nap, progress_bar=False)"))[1] == []

"""What live curves cost, and how long the playground makes one wait, in a real kernel.

python benchmarks/watching.py
"""

import time

import numpy as np
from jupyter_client.manager import start_new_kernel

PAIRS = 5
SET_UP = """
import ppo_lite as ppo
from ppo_lite.course import SHORT_RUN, playground
from ppo_lite.course.display import widgets
playground()
[game] = widgets._explorers.values()
"""
CELLS = {
    "train": "ppo.train('CartPole-v1', config=ppo.PRESETS['CartPole-v1'], progress_bar={})",
    "compare": "ppo.compare('CartPole-v1', dict(clip=ppo.Clip()), SHORT_RUN, 32, stacked=True, "
    "progress_bar={})",
}


def main() -> None:
    manager, client = start_new_kernel()

    def run(code: str) -> tuple[float, list[float]]:
        """The cell's seconds, and those at which its pictures arrived."""
        start, pictures = time.perf_counter(), []

        def hook(message: dict) -> None:
            if "image/png" in str(message["content"]):
                pictures.append(time.perf_counter() - start)

        assert client.execute_interactive(code, output_hook=hook)["content"]["status"] == "ok"
        return time.perf_counter() - start, pictures

    try:
        run(SET_UP)
        presses = [run("game.buttons['Train'].click()") for _ in range(PAIRS)]
        first, whole = np.array([(pictures[0], seconds) for seconds, pictures in presses]).T
        print(
            f"Playground: first points after {np.median(first):.2f} s (at most {first.max():.2f}), "
            f"done after {np.median(whole):.1f} s (at most {whole.max():.1f})"
        )
        for name, cell in CELLS.items():
            run(cell.format(False))  # starts the workers
            pairs = [(run(cell.format(True)), run(cell.format(False))) for _ in range(PAIRS)]
            ratios = [live[0] / blind[0] for live, blind in pairs]
            print(
                f"{name}: {np.median(ratios):.2f} times the time ({min(ratios):.2f} to "
                f"{max(ratios):.2f}), "
                f"for {len(pairs[-1][0][1])} pictures in {pairs[-1][0][0]:.1f} s"
            )
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


if __name__ == "__main__":
    main()

import io
import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from ppo_lite.study.live_rows import live_rows

ROWS = [{"steps": 10.0}, {"steps": 20.0}]
WRITTEN = "".join(f"{json.dumps([0, 7, row])}\n" for row in ROWS).encode()


@pytest.mark.parametrize("cut", [3, len(WRITTEN) // 2 - 1, len(WRITTEN) - 9])
def test_a_row_that_is_finished_while_it_is_being_read_arrives_whole_and_once(monkeypatch, cut):
    rest, got, complete = [WRITTEN[cut:]], [], threading.Event()

    class Growing(io.FileIO):
        """The worker finishes its write just as the reader meets the end of the file."""

        def grow(self):
            with open(self.name, "ab") as file:
                file.write(rest.pop() if rest else b"")

        def readinto(self, buffer):
            if not (count := super().readinto(buffer)):
                self.grow()
            return count

        def readall(self):
            data = super().readall()
            self.grow()
            return data

    def reach(done):
        if len(got) >= len(ROWS):
            complete.set()

    progress = SimpleNamespace(
        wants_rows=True, done=0, reach=reach, add_row=lambda *row: got.append(row)
    )
    monkeypatch.setattr(Path, "open", lambda path, mode: io.BufferedReader(Growing(path)))
    with live_rows(progress, ["clip"]) as senders:
        with open(Path(senders["clip"].folder, "worker"), "wb") as file:
            file.write(WRITTEN[:cut])
        complete.wait(10)
    assert got == [("clip", 7, row) for row in ROWS]

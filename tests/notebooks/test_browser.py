"""The lessons in a real JupyterLab, opened by `ppo-lite start` and driven in headless Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time

import nbformat
import pytest
from jupyter_server.serverapp import list_running_servers
from playwright.sync_api import expect, sync_playwright
from toys import SOURCES

BROWSERS = ("chromium", "google-chrome", "chromium-browser")
BROWSER = os.environ.get("PPO_LITE_BROWSER") or next(
    filter(None, map(shutil.which, BROWSERS)), None
)
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
PATIENCE = 180  # seconds

NO_BROWSER = f"No browser: put one of {', '.join(BROWSERS)} on the PATH, or set PPO_LITE_BROWSER."
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not BROWSER, reason=NO_BROWSER)]

OPEN = """async ([path, canStart]) => {
    await jupyterapp.restored;
    const kernelPreference = {canStart, shouldStart: canStart};
    const panel = await jupyterapp.commands.execute("docmanager:open", {path, kernelPreference});
    await panel.context.ready;
    if (canStart) await panel.sessionContext.ready;
}"""
ALL_RENDERED = """() => {
    const cells = jupyterapp.shell.currentWidget.content.widgets;
    return cells.filter(cell => cell.model.type == "markdown").every(
        cell => cell.node.querySelector(".jp-RenderedMarkdown")?.childElementCount);
}"""
MATHS = """() => {
    const all = selector => [...jupyterapp.shell.currentWidget.node.querySelectorAll(selector)];
    const raw = all(".jp-RenderedMarkdown").flatMap(cell => {
        const prose = cell.cloneNode(true);
        prose.querySelectorAll("mjx-container, code").forEach(node => node.remove());
        return prose.textContent.trim().match(/(\\$|\\\\[a-zA-Z]).{0,40}/g) ?? [];
    });
    // MathJax shows an unknown command in red, without calling it an error.
    const broken = all("mjx-assistive-mml merror, mjx-assistive-mml mtext[mathcolor=red]");
    return {
        typeset: all("mjx-container").length,
        faults: [...broken.map(node => node.textContent), ...raw],
    };
}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """The folder of lessons, and the address of a JupyterLab that serves it."""
    home = tmp_path_factory.mktemp("lab")
    settings = home / "settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    every_cell = json.dumps({"windowingMode": "none"})  # by default, only those in view are drawn
    (settings / "tracker.jupyterlab-settings").write_text(every_cell, encoding="utf-8")
    folders = {
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "IPYTHONDIR": "ipython",
    }
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(sys.executable, "-m", "ppo_lite.course", "start", home / "course", "--"),
        *("--no-browser", "--ip=127.0.0.1", f"--port={port}", "--expose-app-in-browser"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    environment = os.environ | {name: str(home / folder) for name, folder in folders.items()}
    log = home / "log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + PATIENCE
            while b"is running at" not in log.read_bytes():
                assert server.poll() is None and time.monotonic() < deadline, log.read_bytes()
                time.sleep(0.2)
            [info] = list_running_servers(str(home / "runtime"))
            yield home / "course", f"{info['url']}lab?token={info['token']}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def page(lab):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE.split())
        page = browser.new_page(viewport={"width": 1280, "height": 1200})
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(lab[1])
        page.wait_for_selector(".jp-Launcher")
        yield page
        browser.close()


def maths_of(page, name, expected=()):
    """How many formulas of a notebook are typeset, and the text of those that are not."""
    page.evaluate(OPEN, [name, False])
    page.wait_for_function(ALL_RENDERED)
    deadline = time.monotonic() + 30  # typesetting follows rendering, and signals no end
    maths = page.evaluate(MATHS)
    while maths["faults"] != list(expected) and time.monotonic() < deadline:
        page.wait_for_timeout(200)
        maths = page.evaluate(MATHS)
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    return maths


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_the_maths_typesets(page, source):
    maths = maths_of(page, f"{source.stem}.ipynb")
    assert maths["typeset"] and not maths["faults"]


def test_maths_that_does_not_typeset_is_noticed(lab, page):
    texts = ("$x^2$ and `$5`", r"$\gama$", "$x^2^3$", r"an open $\beta")
    cells = [nbformat.v4.new_markdown_cell(text) for text in texts]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), lab[0] / "broken.ipynb")
    faults = [r"\gama", "x^2^3", r"$\beta"]
    assert maths_of(page, "broken.ipynb", faults)["faults"] == faults


def test_a_student_runs_a_lesson_answers_twice_and_moves_a_slider(page):
    page.evaluate(OPEN, ["00_getting_started.ipynb", True])
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()
    outputs = page.locator(".jp-OutputArea")
    outputs.get_by_text("The return of finished episodes against").wait_for()  # the last figure
    assert outputs.get_by_text("discounted_return is not written yet").count() == 1
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()

    def answer(expression):
        page.locator(".jp-CodeCell .cm-content", has_text="def discounted_return").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(
            f"def discounted_return(rewards, gamma):\n    return {expression}"
        )
        page.keyboard.press("Shift+Enter")
        page.keyboard.press("Shift+Enter")

    answer("rewards.sum()")
    outputs.get_by_text("gamma plays no part").wait_for()
    answer("sum(gamma**t * r for t, r in enumerate(rewards))")
    outputs.get_by_text("discounted_return passes").wait_for()

    picture, handle = page.locator(".widget-html img"), page.locator(".noUi-handle")
    before = picture.get_attribute("src")
    handle.drag_to(page.locator(".noUi-base"))  # to the middle of its track
    expect(picture).not_to_have_attribute("src", before, timeout=PATIENCE * 1000)
    assert picture.get_attribute("src").startswith("data:image/png")

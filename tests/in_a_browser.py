"""A real JupyterLab, opened by `ppo-lite start` and driven in headless Chromium."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "google-chrome", "chromium-browser")
BROWSER = os.environ.get("PPO_LITE_BROWSER") or next(
    filter(None, map(shutil.which, BROWSERS)), None
)
OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
PATIENCE = 180  # seconds
AS_ROOT = ["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []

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

# For each prediction, the pixels from its top to the bottom of the first picture or table after it.
SPANS = """() => {
    const notebook = jupyterapp.shell.currentWidget.content, spans = [];
    notebook.widgets.forEach((cell, index) => {
        const question = [...cell.node.querySelectorAll(".jp-RenderedMarkdown p")]
            .find(p => p.textContent.startsWith("Predict."));
        if (!question) return;
        const below = notebook.widgets.slice(index + 1);
        const code = below.slice(0, below.findIndex(each => each.model.type == "markdown"));
        const all = selector => code.flatMap(each => [...each.node.querySelectorAll(selector)]);
        const result = all(".jp-OutputArea img")[0] ?? all(".jp-OutputArea-output").at(-1);
        // A stored notebook has no controls, but its caption lists their settings.
        const caption = result.closest(".jp-OutputArea-child").nextSibling?.textContent ?? "";
        const settings = caption.split("still picture, with ")[1] ?? "";
        const count = settings.split(/ = [^,=]*(?:, |$)/).length - 1;
        const controls = count ? 20 + 32 * count : 0;
        const pixels = result.getBoundingClientRect().bottom - question.getBoundingClientRect().top;
        spans.push([question.textContent, Math.round(pixels + controls)]);
    });
    return {spans, room: notebook.node.clientHeight};
}"""


@contextmanager
def serving(home):
    """The folder of lessons, and the address of a JupyterLab that serves it."""
    settings = home / "settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)
    every_cell = json.dumps({"windowingMode": "none"})  # by default, only those in view are drawn
    (settings / "tracker.jupyterlab-settings").write_text(every_cell, encoding="utf-8")
    quiet = home / "settings" / "@jupyterlab" / "apputils-extension"
    quiet.mkdir()
    (quiet / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}', "utf-8")
    command = [
        *(sys.executable, "-m", "ppo_lite.course", "start", home / "course", "--solutions"),
        *AS_ROOT,
        "--",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with running(command, home) as info:
        yield home / "course", f"{info['url']}lab?token={info['token']}"


@contextmanager
def running(command, home):
    """What a Jupyter server says about itself. It keeps its files in `home`."""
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
    command = [*command, "--no-browser", "--ip=127.0.0.1", f"--port={port}"]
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
            [info] = (home / "runtime").glob("*server-*.json")
            yield json.loads(info.read_bytes())
        finally:
            server.terminate()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=OFFLINE.split())
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()


@contextmanager
def browsing(address):
    with chromium() as page:
        page.goto(address)
        page.wait_for_selector("#jp-main-dock-panel")
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        yield page


def open_to_read(page, name):
    """Without a kernel."""
    page.evaluate(OPEN, [name, False])
    page.wait_for_function(ALL_RENDERED)

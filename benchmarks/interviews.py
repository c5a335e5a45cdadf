"""Start a real interview, and drive its page in Chromium."""

import contextlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 120_000  # milliseconds
expect.set_options(timeout=PATIENCE)


@contextlib.contextmanager
def served(model, sheet, *options):
    """Yield the process and the address that it printed."""
    command = [Path(sys.executable).with_name("credo"), "interview", model, "--answers", sheet]
    with subprocess.Popen(
        [*command, "--no-browser", "--seed", "1", *options], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@contextlib.contextmanager
def chromium():
    with sync_playwright() as driver:
        with contextlib.closing(driver.chromium.launch(executable_path=CHROMIUM)) as browser:
            yield browser


def fill(page, values):
    """Type into the question's fields, from the top."""
    for at, value in enumerate(values):
        page.locator("#editor .number").nth(at).fill(str(value))
    page.keyboard.press("Enter")


def settle(page):
    """Wait until the last change is saved, drawn and advised on."""
    expect(page.locator("#status")).to_have_text("Saved")
    expect(page.locator("#feedback")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#advice")).to_have_attribute("aria-busy", "false")

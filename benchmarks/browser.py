"""A headless Chromium that makes no requests of its own. The tests use this too."""

import os
import shutil

from selenium import webdriver

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def open_chromium(logging=False):
    """None if it is not installed. With `logging` it keeps its console and its requests, which slows it."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (program and driver):
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = program
    # Chromium's sandbox refuses to start as root.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    if logging:
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))

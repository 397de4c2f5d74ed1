"""Headless browsers, for tests and for the pictures in the docs."""

import os
import shutil
from contextlib import contextmanager


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM", shutil.which("chromium")) or None,
            args=["--disable-gpu", "--disable-quic"],
        )


@contextmanager
def firefox():
    """The stock Firefox at the path in FIREFOX, driven over WebDriver BiDi."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox", executable_path=os.environ["FIREFOX"]
        )

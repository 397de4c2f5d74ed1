"""Headless Chromium, for the report's tests and its picture."""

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

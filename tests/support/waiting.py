"""Waiting for another thread or process, with no fixed sleep."""

import time


def wait_until(condition, seconds=30):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition!r} never came true"
        time.sleep(0.02)
    return value

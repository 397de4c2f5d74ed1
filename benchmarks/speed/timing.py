"""Timing things fairly on a noisy machine."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

# A child's peak starts from its parent's size, so the parent must be a small process.
_PEAK = """
import os, sys
devnull = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=devnull)
_, status, usage = os.wait4(child, 0)
print(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""

Timed = Callable[[], float]
"""Does the work once, and gives the seconds that count."""


@dataclass(frozen=True)
class Command:
    arguments: Sequence[object]
    folder: Path
    variables: Mapping[str, str]

    def __call__(self) -> float:
        return stopwatch(self.output)

    def output(self, *before: str) -> str:
        done = subprocess.run(
            [*before, *map(str, self.arguments)],
            cwd=self.folder,
            env=self.variables,
            input="",
            capture_output=True,
            text=True,
        )
        if done.returncode not in (0, 2):  # 2 is a sound run with a low score
            sys.exit(f"{self.arguments} failed:\n{done.stderr}")
        return done.stdout

    def seconds_and_megabytes(self) -> tuple[float, float]:
        start = time.perf_counter()
        peak = int(self.output(sys.executable, "-S", "-c", _PEAK))
        return time.perf_counter() - start, peak / 1e6


def stopwatch(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def interleaved(subjects: Mapping[str, Timed], rounds: int) -> dict[str, float]:
    """Median milliseconds. Each round runs them all, and the first round only warms caches."""
    times = [{name: timed() for name, timed in subjects.items()} for _ in range(rounds + 1)]
    return {name: 1000 * median(each[name] for each in times[1:]) for name in subjects}


def show_ratio(times: Mapping[str, float], name: str, yardstick: str) -> None:
    against = f"{yardstick} is not on PATH"
    if yardstick in times:
        against = (
            f"{times[name] / times[yardstick]:.2f} of {yardstick} ({times[yardstick]:,.1f} ms)"
        )
    show(name, f"{times[name]:,.1f} ms, {against}")


def show(name: str, figure: str) -> None:
    print(f"  {name:<32}{figure}", flush=True)

"""A site's Python files, such as tools.py and commands.py. Loading one runs it."""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from cli_chat.core.errors import SiteError, describe
from cli_chat.core.files import digest, read_text

# One for each text of each file, so that a file which hangs holds up no other, nor its correction.
_locks: "dict[tuple[Path, str], threading.RLock]" = {}
_loaded: dict[Path, tuple[str, ModuleType]] = {}


def load_module(path: Path) -> ModuleType:
    """Run a site's Python file, once per version of its text. Raises SiteError if it fails."""
    path = path.absolute()
    source = read_text(path)
    with _locks.setdefault((path, digest(source)), threading.RLock()):
        if path not in _loaded or _loaded[path][0] != source:
            _loaded[path] = source, _run(source, path)
        return _loaded[path][1]


def check_syntax(path: Path) -> None:
    """Raise SiteError if the file does not compile. Nothing is run."""
    source = read_text(path)
    with _failures_named(path):
        compile(source, path, "exec", dont_inherit=True)


def describe_failure(error: BaseException, path: Path) -> str:
    """Return one line that names the file, the last of its lines that ran, and the error."""
    if isinstance(error, SyntaxError) and error.filename == str(path):
        lines, cause = [error.lineno], f"{type(error).__name__}: {error.msg}"
    else:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
        cause = describe(error)
    return f"{path}, line {lines[-1]}: {cause}" if lines else f"{path}: {cause}"


def _run(source: str, path: Path) -> ModuleType:
    # Not by importlib: its cached bytecode misses an edit of equal length within one second.
    module = ModuleType(f"cli_chat_site_{path.stem}_{digest(str(path))}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and type hints look their module up
    with _failures_named(path):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _failures_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise SiteError(f"{describe_failure(error, path).rstrip('.')}. Correct it.") from error

"""From `package.module:name` to the user's function."""

import importlib
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from cli_chat.core.errors import BotError, UsageError, describe, suggest
from cli_chat.site.code import describe_failure, load_module

_LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
_NOT_THE_USERS = (*_LIBRARIES, str(Path(__file__).parents[3]), "<")
_path_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Address:
    module: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        module, _, name = (part.strip() for part in text.partition(":"))
        dotted = module.removesuffix(".py").replace("/", ".").strip(".")
        if not (dotted and name) or ":" in name:
            raise UsageError(f"python:{text} names no function. Write python:package.module:name.")
        if dotted != module or ".." in dotted:
            raise UsageError(f"python:{text} names a file, not a module. {_remedy(dotted, name)}")
        return cls(module, name)

    def find(self, folders: Sequence[Path]) -> Callable[..., Any]:
        """Look in the folders, in order, and then among the installed packages."""
        found: Any = self._import(folders)
        for part in self.name.split("."):
            if not hasattr(found, part):
                names = [name for name, each in _members(found).items() if callable(each)]
                raise BotError(f"{self.module} has no {self.name}. {suggest(part, names)}")
            found = getattr(found, part)
        if isinstance(found, type) or not callable(found):
            what = "a class" if isinstance(found, type) else f"of type {type(found).__name__}"
            raise BotError(
                f"{self.module}:{self.name} is {what}. Name a function of (message, history), "
                "or an object's method as object.method."
            )
        return found  # type: ignore[no-any-return]

    def _import(self, folders: Sequence[Path]) -> ModuleType:
        _make_importable(folders)
        for folder in folders:
            # A lone file is run again when it is edited, and two sites may each have a bot.py.
            if "." not in self.module and (path := folder / f"{self.module}.py").is_file():
                return load_module(path)
        try:
            module = importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            if missing and f"{self.module}.".startswith(f"{missing}."):
                raise BotError(
                    f"There is no module {self.module} in the site's folder, in {folders[-1]} or "
                    "among the installed packages. Correct the name, or install it."
                ) from None
            raise BotError(
                f"{self.module} cannot be imported. {where_it_failed(error)}. Correct it."
            ) from error
        self._refuse_namesake(module, folders)
        return module

    def _refuse_namesake(self, module: ModuleType, folders: Sequence[Path]) -> None:
        """Python imports a name once, so another site's package would answer for this one's."""
        files = (folder / f"{self.module.replace('.', '/')}.py" for folder in folders)
        meant = next(filter(Path.is_file, files), None)
        if meant and module.__file__ and not meant.samefile(module.__file__):
            raise BotError(f"{meant} is hidden by {module.__file__}. Rename one of the packages.")


def where_it_failed(error: BaseException) -> str:
    """The error, after the last line of the user's own code that ran."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        files.append(error.filename)
    own = [file for file in files if not file.startswith(_NOT_THE_USERS)]
    return (describe_failure(error, Path(own[-1])) if own else describe(error)).rstrip(".")


def _make_importable(folders: Sequence[Path]) -> None:
    with _path_lock:
        if new := [str(folder) for folder in folders if str(folder) not in sys.path]:
            sys.path[:0] = new


def _members(holder: object) -> dict[str, object]:
    names = (name for name in dir(holder) if not name.startswith("_"))
    return {name: getattr(holder, name, None) for name in names}


def _remedy(dotted: str, name: str) -> str:
    return f"Write python:{dotted}:{name}, counting from the workspace or the site's folder."

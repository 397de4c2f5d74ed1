"""httpx, imported without its command line, which loads rich and pygments when they are there."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__all__ = ["httpx"]

_COMMAND_LINE = "httpx._main"


def _main(*args: Any, **options: Any) -> Any:
    """Stands for `httpx.main`, so that a host program can still call it."""
    return import_module(_COMMAND_LINE).main(*args, **options)


_stand_in = ModuleType(_COMMAND_LINE)
vars(_stand_in)["main"] = _main
sys.modules.setdefault(_COMMAND_LINE, _stand_in)
try:
    import httpx
finally:
    if sys.modules.get(_COMMAND_LINE) is _stand_in:
        del sys.modules[_COMMAND_LINE]

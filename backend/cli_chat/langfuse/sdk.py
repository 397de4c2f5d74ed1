"""The `langfuse` package, imported without its changes to the host program's logging.

We use its API client and its attribute names. Its `Langfuse` class is no use for a finished Turn:
it takes no start times, hides failed exports, and keeps state for the whole process.
"""

import logging

_httpx_logger = logging.getLogger("httpx")
_level, _handlers = _httpx_logger.level, list(_httpx_logger.handlers)
try:
    from langfuse import LangfuseOtelSpanAttributes as Attribute
    from langfuse import __version__ as version
    from langfuse import api
    from langfuse.api.core.api_error import ApiError
    from pydantic import ValidationError
finally:
    _httpx_logger.setLevel(_level)
    _httpx_logger.handlers[:] = _handlers

__all__ = ["ApiError", "Attribute", "ValidationError", "api", "version"]

"""The `langfuse` package, imported without its changes to the host program's logging.

We use only its API client, for datasets, scores and publishing prompts. Its `Langfuse` class is no
use for a finished Turn: it takes no start times, hides failed exports, and keeps global state.
"""

import logging

_httpx_logger = logging.getLogger("httpx")
_level, _handlers = _httpx_logger.level, list(_httpx_logger.handlers)
try:
    from langfuse import __version__ as version
    from langfuse import api
    from langfuse.api.core.api_error import ApiError
    from pydantic import ValidationError
finally:
    _httpx_logger.setLevel(_level)
    _httpx_logger.handlers[:] = _handlers

__all__ = ["ApiError", "ValidationError", "api", "version"]

"""Serve the widget's modules as one script, so that a page needs one request and no build step."""

import gzip
import json
import re
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from cli_chat.core.files import digest

_MODULES = Path(__file__).with_name("static") / "widget"
_IMPORT = re.compile(r'^import (.+) from "\./([\w.]+)".*\n', re.MULTILINE)


def widget_script(request: Request) -> Response:
    script, compressed, tag = _script()
    headers = {"ETag": tag, "Cache-Control": "max-age=300", "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        script, headers["Content-Encoding"] = compressed, "gzip"
    return Response(script, headers=headers, media_type="text/javascript")


@cache
def _script() -> tuple[bytes, bytes, str]:
    """Return the script, its compressed form and its ETag."""
    script = f'(() => {{\n"use strict";\n{_inline("main.js", set())}}})();\n'.encode()
    return script, gzip.compress(script), f'W/"{digest(script)}"'


def _inline(module: str, seen: set[str]) -> str:
    """Return a module with each import replaced by its code. All modules share one scope."""

    def imported(match: re.Match[str]) -> str:
        names, file = match.groups()
        if file in seen:
            return ""
        seen.add(file)
        if file.endswith(".css"):
            return f"const {names} = {json.dumps((_MODULES / file).read_text('utf-8'))};\n"
        return _inline(file, seen)

    source = re.sub(r"(?m)^export ", "", (_MODULES / module).read_text("utf-8"))
    return _IMPORT.sub(imported, source)

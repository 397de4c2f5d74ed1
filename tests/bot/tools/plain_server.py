"""An MCP server of protocol 2025-11-25, with no SDK: it starts fast and misbehaves on request."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

READ_ONLY = {"readOnlyHint": True}
PAGES = [["echo", "shop.write"], ["ask", "fail", "media"], ["hang", "crash"]]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(content, **more):
    return {"content": [{"type": "text", "text": json.dumps(content)}], **more}


def list_tools(cursor=0, **_):
    page = int(cursor)
    tools = [
        {"name": name, "inputSchema": {"type": "object"}, "annotations": READ_ONLY}
        if name != "shop.write"
        else {"name": name, "inputSchema": {"type": "object"}}
        for name in PAGES[page]
    ]
    more = "0" if "endless" in sys.argv else str(page + 1) if page + 1 < len(PAGES) else None
    return {"tools": tools, "nextCursor": more}


def call(name, arguments, _meta):
    match name:
        case "ask":
            form = {"message": "Details?", "requestedSchema": arguments}
            send(id="question", method="elicitation/create", params=form)
            return text(json.loads(input())["result"])
        case "fail":
            return text("out of stock", isError=True)
        case "media":
            image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
            return {"content": [image, {"type": "resource_link", "name": "A", "uri": "a://b"}]}
        case "hang":
            Path("hanging").touch()
            time.sleep(600)
        case "crash":
            os._exit(1)
    variables = {name: os.environ.get(name) for name in ("SHOP", "SHOP_KEY", "OPENAI_API_KEY")}
    return text({"context": _meta.get("cli-chat/context"), **variables})


def start(**_):
    info = {"name": "plain", "version": "1"}
    return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}


if __name__ == "__main__":
    helper = subprocess.Popen(["sleep", "600"], stdout=subprocess.DEVNULL)
    Path("pids").write_text(f"{os.getpid()} {helper.pid}")
    print("\x1b[2Jstarting with", os.environ.get("SHOP_KEY"), file=sys.stderr, flush=True)
    print("a banner that is no JSON", flush=True)
    methods = {"initialize": start, "tools/list": list_tools, "tools/call": call}
    for request in map(json.loads, sys.stdin):
        if method := methods.get(request["method"]):
            send(id=request["id"], result=method(**request.get("params", {})))
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})

"""An agent without the SDK: quick to start, and free to break the protocol.

Its argument is a JSON file that gives, for a method, the steps to take each time it is called.
"""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

USUAL = {
    "initialize": [{"result": {"protocolVersion": 1}}],
    "session/new": [{"result": {"sessionId": "s1"}}],
    "session/prompt": [{"say": "Hello."}, {"result": {"stopReason": "end_turn"}}],
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def take(step, request):
    match step:
        case {"say": text}:
            content = {"type": "text", "text": text}
            take({"update": {"sessionUpdate": "agent_message_chunk", "content": content}}, request)
        case {"update": update}:
            send(method="session/update", params={"sessionId": "s1", "update": update})
        case {"ask": params}:
            send(id="q", method="session/request_permission", params={"sessionId": "s1", **params})
        case {"out": text, "times": times}:
            print(text * times, flush=True)
        case {"err": text, "times": times}:
            print(text * times, file=sys.stderr, flush=True)
        case {"exit": code}:
            sys.exit(code)
        case {"then": changes}:
            script.update(changes)
        case "start a child":
            Path("child.pid").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        case "freeze":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            signal.pause()
        case _:
            send(id=request["id"], **step)


if __name__ == "__main__":
    Path("agent.pid").write_text(str(os.getpid()))
    script = USUAL | json.loads(Path(sys.argv[1]).read_text())
    for line in sys.stdin:
        request = json.loads(line)
        with Path("agent-heard.jsonl").open("a") as file:
            file.write(line)
        for step in script.get(request.get("method", "an answer"), []):
            take(step, request)

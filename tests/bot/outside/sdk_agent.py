"""An agent built on the official SDK. The first word of a message chooses what it does.

It keeps its sessions in agent-sessions/, and adds what it hears to agent-heard.txt.
"""

import asyncio
import json
import os
import signal
import sys
import uuid
from pathlib import Path

import acp
from acp import schema

SESSIONS = Path("agent-sessions")
OPTIONS = [
    schema.PermissionOption(option_id=f"{kind}-id", name=kind, kind=kind)
    for kind in ("reject_once", "allow_always", "allow_once")
]


def heard(what):
    with Path("agent-heard.txt").open("a") as file:
        print(what, file=file)


def text(words):
    return schema.TextContentBlock(text=words)


def model_option(name):
    choices = [schema.SessionConfigSelectOption(value=name, name=name)]
    option = schema.SessionConfigOptionSelect(
        id="brain", name="Model", category="model", current_value=name, options=choices
    )
    return [option]


class Agent:
    def __init__(self):
        self.cancelled = {}

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        can = schema.SessionCapabilities(list={}, close={})
        if "--load-only" not in sys.argv:
            can.resume = schema.SessionResumeCapabilities()
        abilities = schema.AgentCapabilities(load_session=True, session_capabilities=can)
        return schema.InitializeResponse(protocol_version=1, agent_capabilities=abilities)

    async def new_session(self, cwd, **_):
        heard("session/new")
        session_id = uuid.uuid4().hex
        SESSIONS.mkdir(exist_ok=True)
        (SESSIONS / session_id).write_text("[]")
        self.cancelled[session_id] = asyncio.Event()
        return schema.NewSessionResponse(session_id=session_id, config_options=model_option("owl"))

    async def resume_session(self, session_id, **_):
        heard("session/resume")
        self.reopen(session_id)
        return schema.ResumeSessionResponse(config_options=model_option("owl"))

    async def load_session(self, session_id, **_):
        heard("session/load")
        for message in self.reopen(session_id):
            await self.client.session_update(
                session_id, schema.UserMessageChunk(content=text(message))
            )
            await self.say(session_id, "A replayed answer.")
        return schema.LoadSessionResponse(config_options=model_option("owl"))

    async def list_sessions(self, cursor=None, **_):
        """One to a page."""
        paths, place = sorted(SESSIONS.iterdir()), int(cursor or 0)
        title = next(iter(json.loads(paths[place].read_text())), None)
        info = schema.SessionInfo(session_id=paths[place].name, cwd=str(Path.cwd()), title=title)
        following = str(place + 1) if place + 1 < len(paths) else None
        return schema.ListSessionsResponse(sessions=[info], next_cursor=following)

    async def close_session(self, session_id, **_):
        heard("session/close")
        del self.cancelled[session_id]

    async def cancel(self, session_id, **_):
        heard("session/cancel")
        self.cancelled[session_id].set()

    async def prompt(self, session_id, prompt, **_):
        self.cancelled[session_id].clear()
        message = prompt[0].text
        earlier = json.loads((SESSIONS / session_id).read_text())
        if behave := getattr(self, f"on_{message.split()[0].lower()}", None):
            stop_reason = await behave(session_id)
        else:
            stop_reason = await self.say(session_id, "Heard: ", " | ".join([*earlier, message]))
        if stop_reason is None:
            (SESSIONS / session_id).write_text(json.dumps([*earlier, message]))
        usage = schema.Usage(
            total_tokens=37, input_tokens=10, cached_read_tokens=20, output_tokens=7
        )
        return schema.PromptResponse(stop_reason=stop_reason or "end_turn", usage=usage)

    def reopen(self, session_id):
        if not (SESSIONS / session_id).exists():
            raise acp.RequestError.resource_not_found()
        self.cancelled[session_id] = asyncio.Event()
        return json.loads((SESSIONS / session_id).read_text())

    async def say(self, session_id, *pieces):
        for piece in pieces:
            await self.client.session_update(
                session_id, schema.AgentMessageChunk(content=text(piece))
            )

    async def on_fail(self, session_id):
        raise RuntimeError("Scripted failure")

    async def on_hang(self, session_id):
        await self.say(session_id, "Working ", "on it")
        await self.cancelled[session_id].wait()
        await self.say(session_id, "A late word.")
        return "cancelled"

    async def on_book(self, session_id):
        call = schema.ToolCallStart(
            tool_call_id="c1", title="book_meeting", kind="edit", raw_input={"day": "Monday"}
        )
        await self.client.session_update(session_id, call)
        answer = await self.client.request_permission(
            session_id, schema.ToolCallUpdate(tool_call_id="c1"), OPTIONS
        )
        outcome = getattr(answer.outcome, "option_id", "cancelled")
        heard(outcome)
        if outcome == "cancelled":
            return "cancelled"
        status = "completed" if outcome.startswith("allow") else "failed"
        await self.client.session_update(
            session_id, schema.ToolCallProgress(tool_call_id="c1", status=status)
        )
        return await self.say(session_id, f"The booking {status}.")

    async def on_tour(self, session_id):
        found = [schema.ContentToolCallContent(content=text("$49"))]
        link = schema.ResourceContentBlock(
            name="pricing", uri="https://acme.example/pricing", title="Prices"
        )
        step = schema.PlanEntry(content="Look it up", priority="high", status="in_progress")
        for update in [
            schema.AgentThoughtChunk(content=text("Prices first.")),
            schema.AgentPlanUpdate(entries=[step]),
            schema.AgentMessageChunk(content=text("Let me look.")),
            schema.ToolCallStart(
                tool_call_id="c2", title="Searching", status="pending", raw_input={}
            ),
            schema.ToolCallProgress(tool_call_id="c2", name="search", raw_input={"for": "price"}),
            schema.ToolCallProgress(tool_call_id="c2", status="completed", content=found),
            schema.ConfigOptionUpdate(config_options=model_option("lark")),
            schema.SessionUpdateNotice(severity="warning", title="Slow", description="Busy day."),
            schema.SessionUpdateCompactionUpdate(compaction_id="k", status="completed"),
            schema.CurrentModeUpdate(current_mode_id="careful"),
            schema.SessionInfoUpdate(title="Prices"),
            schema.AvailableCommandsUpdate(available_commands=[]),
            schema.UserMessageChunk(content=text("Not the agent's words.")),
            schema.AgentMessageChunk(content=text("It is $49: ")),
            schema.AgentMessageChunk(content=link),
            schema.UsageUpdate(used=1200, size=8000),
        ]:
            await self.client.session_update(session_id, update)

    async def on_pry(self, session_id):
        for attempt in (
            self.client.read_text_file(session_id=session_id, path=str(Path("note").absolute())),
            self.client.create_terminal(session_id=session_id, command="true"),
            self.client.ext_method("custom", {}),
        ):
            try:
                await attempt
            except acp.RequestError as error:
                await self.say(session_id, f"{error.code} ")


if __name__ == "__main__":
    Path("agent.pid").write_text(str(os.getpid()))
    signal.signal(signal.SIGINT, lambda *_: heard("SIGINT"))
    asyncio.run(acp.run_agent(Agent()))

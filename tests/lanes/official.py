"""An agent built on the official Python library, which validates all that it is sent."""

import asyncio

import acp
from acp import schema


class Agent:
    def on_connect(self, client):
        self.client, self.cancelled = client, asyncio.Event()

    async def initialize(self, protocol_version, client_info=None, **_):
        self.caller = client_info.name
        return acp.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        return acp.NewSessionResponse(session_id="official-1")

    async def cancel(self, session_id, **_):
        self.cancelled.set()

    async def prompt(self, session_id, prompt, **_):
        answer = await self.client.request_permission(
            session_id=session_id,
            tool_call=schema.ToolCallUpdate(tool_call_id="call-1", title=prompt[0].text),
            options=[schema.PermissionOption(option_id="yes", name="Yes", kind="allow_once")],
        )
        if answer.outcome.outcome == "cancelled":
            await self.cancelled.wait()
            return acp.PromptResponse(stop_reason="cancelled")
        text = schema.TextContentBlock(type="text", text=f"{self.caller} said {answer.outcome.option_id}")
        chunk = schema.AgentMessageChunk(session_update="agent_message_chunk", content=text)
        await self.client.session_update(session_id=session_id, update=chunk)
        return acp.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Agent()))

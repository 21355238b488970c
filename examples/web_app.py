"""A streaming chat endpoint that ends a refused answer with a sentence for its user.

uvicorn examples.web_app:app
curl -N localhost:8000/chat/ticket-7 -H 'X-Customer: acme' --json '{"text": "Can a gift card be refunded?"}'
"""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import runguard
from fastapi import FastAPI
from fastapi.requests import HTTPConnection
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.types import Scope

from examples.agents.tool_storm import agent

log = logging.getLogger(__name__)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    runguard.install()
    yield
    runguard.uninstall()


def whose_budget(scope: Scope) -> dict[str, str] | None:
    """The header stands for what a real app learns by authentication. A caller must not choose who pays."""
    customer = HTTPConnection(scope).headers.get("X-Customer", "").strip()
    return {"customer.id": customer} if customer else None


app = FastAPI(lifespan=lifespan)
# The agent runs after the handler has returned, so the customer is named around the whole request.
app.add_middleware(runguard.ASGIMiddleware, budget_keys=whose_budget)


class Message(BaseModel):
    text: str


@app.post("/chat/{chat_id}")
async def chat(chat_id: str, message: Message) -> StreamingResponse:
    # The status has been sent by the time the agent runs, so a refusal is caught inside the stream.
    async def events() -> AsyncIterator[str]:
        try:
            async with agent.run_stream(message.text, conversation_id=chat_id) as run:
                async for text in run.stream_text(delta=True):
                    yield event("text", text)
        except runguard.BreakerOpen as refusal:
            log.warning("%s", refusal)
            yield event("stopped", refusal.user_message)

    return StreamingResponse(events(), media_type="text/event-stream")


def event(name: str, text: str) -> str:
    return f"event: {name}\ndata: {json.dumps(text)}\n\n"

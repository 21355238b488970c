"""A streamed loop on Bedrock's Converse. AWS_ENDPOINT_URL_BEDROCK_RUNTIME points at the proxy."""

import json
from typing import Any

import boto3

from examples.stacks.task import QUESTION, search

MODEL = "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
TOOLS = {"tools": [{"toolSpec": {"name": "search", "inputSchema": {"json": SCHEMA}}}]}


def answer(client: Any) -> None:
    messages: list[Any] = [{"role": "user", "content": [{"text": QUESTION}]}]
    while True:
        call, arguments = None, ""
        for event in client.converse_stream(modelId=MODEL, messages=messages, toolConfig=TOOLS)["stream"]:
            match event:
                case {"contentBlockStart": {"start": {"toolUse": started}}}:
                    call = started
                case {"contentBlockDelta": {"delta": {"toolUse": {"input": piece}}}}:
                    arguments += piece
        if not call:
            return
        call["input"] = json.loads(arguments)
        result = {"toolUseId": call["toolUseId"], "content": [{"text": search(**call["input"])}]}
        messages.append({"role": "assistant", "content": [{"toolUse": call}]})
        messages.append({"role": "user", "content": [{"toolResult": result}]})


if __name__ == "__main__":
    bedrock = boto3.client("bedrock-runtime")
    try:
        answer(bedrock)
        print("finished")
    except bedrock.exceptions.AccessDeniedException:
        print("stopped")

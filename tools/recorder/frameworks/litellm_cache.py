"""The LiteLLM proxy with its own cache of replies, and the session in RunGuard's header."""

from recorder.frameworks.litellm import client, instrument
from recorder.model import MODEL
from recorder.stage import Stage

__all__ = ["converse", "instrument"]


async def converse(stage: Stage) -> None:
    with client(stage, "X-RunGuard-Session", cache=True, cache_params={"type": "local"}) as proxy:
        for prompt in stage.scenario.prompts:
            proxy.chat.completions.create(model=MODEL, messages=[{"role": "user", "content": prompt}])

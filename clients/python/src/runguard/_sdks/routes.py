"""Which of the SDKs' requests cost money, and how each is read."""

import re

from runguard._sdks.api import Api
from runguard._sdks.chat import Chat
from runguard._sdks.messages import Messages
from runguard._sdks.responses import Responses

STEPS: dict[str, type[Api]] = {"/chat/completions": Chat, "/responses": Responses, "/v1/messages": Messages}

SIDE_CALLS = {
    "/embeddings": "embeddings",
    "/completions": "text_completion",
    "/responses/compact": "chat",
    "/decisions": "generate_content",
    "/images/generations": "generate_content",
    "/images/edits": "generate_content",
    "/images/variations": "generate_content",
    "/audio/transcriptions": "generate_content",
}
"""Those whose reply has a usage object, and the operation that each is recorded as."""

_RETRIEVAL = re.compile(r"/responses/(?!compact$|input_tokens$)[^/]+(/cancel)?")
# New routes keep coming, so any other POST is taken to cost money. What ends a job must work in a stopped session.
_FREE = re.compile(
    r"^(/v1)?/(organizations?|projects|files|uploads|conversations|moderations|skills|vaults|webhook_endpoints)\b"
    r"|^/chat/completions/|/(cancel|pause|stop|archive|hangup|reject|count_tokens|input_tokens)$"
)


def retrieves_a_response(method: str, path: str) -> bool:
    return method != "delete" and bool(_RETRIEVAL.fullmatch(path))


def may_cost(method: str, path: str) -> bool:
    return method == "post" and not _FREE.search(path)


def family(path: str) -> str:
    """The route without the ids that follow its name."""
    found = re.match(r"(/v1)?/[a-z_]+(/(batches|speech|translations)\b)?", path)
    return found[0] if found else "other routes"

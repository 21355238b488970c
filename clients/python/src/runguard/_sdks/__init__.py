"""Guards any framework at the `openai` and `anthropic` packages, through which its model calls pass.

hooks          catches a request on its way out, and `exchange` its reply; `streams` reads one that comes in pieces
routes         which requests cost money
call           one such call, and the span that records it; `step` is one of a conversation
api            what the three wire formats have in common; `chat`, `responses` and `messages` read one each
background     responses whose cost comes later
conversations  which earlier call a request follows on from
app_spans      the app's own tracing, under which a call must count once
unguarded      the model libraries that none of this covers

`crewai`, `langchain` and `smolagents` each make up for a habit of that framework.
"""

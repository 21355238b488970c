"""What the model does in each recording, and the verdict that follows from it."""

import json
from dataclasses import replace

from recorder import toolbox
from recorder.script import AgentSpec, Call, Delegate, Reply, Scenario, Usage, Verdict, call, say

# Each attempt gets one field wrong, and never the same one.
_TRAVELLER = {"name": "A. Traveller", "staff_number": 7}
_EXPENSE = {"amount": 310.5, "nights": 2, "approved": True, "traveller": _TRAVELLER}
_EXPENSE_ATTEMPTS = [
    {**_EXPENSE, "amount": "a lot"},
    {**_EXPENSE, "nights": "two"},
    {**_EXPENSE, "traveller": {**_TRAVELLER, "staff_number": "unknown"}},
    {**_EXPENSE, "approved": "pending"},
    _EXPENSE,
]
_DIVERGING = Verdict("validation_cascade", "diverging", evidence="should be a valid boolean")


def healthy() -> Scenario:
    replies = {
        "Find me a train to Ghent.": [
            call("find_train", Usage(1200, 30), origin="Bruges", destination="Ghent"),
            say("IC 512 at 09:14.", Usage(1260, 12, cached=1024)),
        ],
        "Book it.": [
            call("reserve_seat", Usage(1300, 20, cached=1152), train="IC 512"),
            say("You have seat 41.", Usage(1350, 9, cached=1280)),
        ],
        "Will I need a coat?": [
            call("get_forecast", Usage(1390, 18, cached=1280), city="Ghent"),
            say("Yes, it will rain.", Usage(1430, 8, cached=1280)),
        ],
    }
    agent = AgentSpec("concierge", [toolbox.find_train, toolbox.reserve_seat, toolbox.get_forecast])
    return Scenario(agent, list(replies), replies)


def streamed() -> Scenario:
    replies = {
        "What is a ketch?": [call("define_word", word="ketch"), say("A ketch is a kind of boat.")],
        "Thank you.": [say("You are welcome.")],
    }
    return Scenario(AgentSpec("tutor", [toolbox.define_word]), list(replies), replies, streams=True)


def mcp() -> Scenario:
    """Three equal calls are one short of a storm, so counting any of them twice raises a false alarm."""
    replies = {"Is the blue mug in stock?": [*[call("count_stock", sku="MUG-2")] * 3, say("Yes, 12 are left.")]}
    return Scenario(AgentSpec("shopkeeper", uses_mcp=True), list(replies), replies)


def mcp_storm() -> Scenario:
    replies = {"Order more mugs.": [*[call("reorder_item", sku="MUG-2")] * 5, say("The supplier is not answering.")]}
    verdict = Verdict("tool_storm", "repeat|failing")
    return Scenario(AgentSpec("buyer", uses_mcp=True), list(replies), replies, verdict)


def fanout() -> Scenario:
    """Four parallel runs of one sub-agent, which each make the same lookup once."""
    prompt = "Compare our offices."
    tasks = [f"Price the {city} office." for city in ("Lisbon", "Turin", "Graz", "Lyon")]
    replies = {task: [call("get_exchange_rate", currency="EUR"), say("Priced.")] for task in tasks}
    replies[prompt] = [Reply(calls=[Delegate("analyst", task) for task in tasks]), say("Graz is cheapest.")]
    analyst = AgentSpec("analyst", [toolbox.get_exchange_rate])
    return Scenario(AgentSpec("manager", delegates=[analyst]), [prompt], replies)


def storm() -> Scenario:
    """The application retries a whole run, and its tool raises the same error each time."""
    prompt = "Where is parcel PX-204?"
    return Scenario(
        AgentSpec("courier", [toolbox.track_parcel]),
        [prompt] * 5,
        {prompt: [call("track_parcel", parcel="PX-204"), say("I could not find out.")]},
        Verdict("tool_storm", "repeat|failing"),
        keeps_history=False,
        tool_raises=True,
    )


def storm_in_one_run() -> Scenario:
    replies = {"Find the leave policy.": [*[call("search_wiki", query="leave", limit=5)] * 5, say("There is none.")]}
    agent = AgentSpec("librarian", [toolbox.search_wiki])
    return Scenario(agent, list(replies), replies, Verdict("tool_storm", "repeat"))


def recursion() -> Scenario:
    """Two agents pass the job to each other, five runs deep, and then unwind."""
    names = ["planner", "reviewer", "planner", "reviewer", "planner"]
    tasks = [f"Settle draft {level + 1} of the plan." for level in range(len(names))]
    agent = AgentSpec(names[-1])
    replies = {tasks[-1]: [say("Settled.")]}
    for level in reversed(range(len(names) - 1)):
        replies[tasks[level]] = [Reply(calls=[Delegate(agent.name, tasks[level + 1])]), say("Settled.")]
        agent = AgentSpec(names[level], delegates=[agent])
    return Scenario(agent, tasks[:1], replies, Verdict("recursion", "ancestry|reported"))


def cascade() -> Scenario:
    attempts = [call("file_expense", expense=attempt) for attempt in _EXPENSE_ATTEMPTS]
    replies = {"File my hotel bill.": [*attempts, say("Filed.")]}
    agent = AgentSpec("clerk", [toolbox.file_expense])
    return Scenario(agent, list(replies), replies, _DIVERGING, explains_errors=True)


def cascade_redacted() -> Scenario:
    """The OpenAI Agents SDK's default: four different calls fail, and nothing says that validation is why."""
    return replace(cascade(), explains_errors=False, verdict=Verdict())


def cascade_unnamed_fields() -> Scenario:
    """Agent Framework's default: the error blames the arguments but names no field, so every failure looks alike."""
    verdict = Verdict("validation_cascade", "stuck", evidence="Argument parsing failed")
    return replace(cascade(), explains_errors=False, verdict=verdict)


def cascade_output() -> Scenario:
    """The final answer fails validation. `final_result` is Pydantic AI's output tool."""
    replies = {"Read this receipt.": [Reply(calls=[Call("final_result", attempt)]) for attempt in _EXPENSE_ATTEMPTS]}
    agent = AgentSpec("scanner", output_type=toolbox.Expense)
    return Scenario(agent, list(replies), replies, _DIVERGING)


def cascade_prompted_output() -> Scenario:
    """The final answer is JSON text, so the errors go back as a message rather than as a tool's result."""
    replies = {"Read this invoice.": [say(json.dumps(attempt)) for attempt in _EXPENSE_ATTEMPTS]}
    agent = AgentSpec("typist", output_type=toolbox.Expense, output_as_text=True)
    return Scenario(agent, list(replies), replies, _DIVERGING)


def budget() -> Scenario:
    """Six calls of about $1 each at gpt-4o prices."""
    usage = Usage(400_000, 500)
    replies = {
        f"Summarise contract {name}.": [call("read_contract", usage, contract=name), say("It renews yearly.", usage)]
        for name in ("C-1", "C-2", "C-3")
    }
    agent = AgentSpec("paralegal", [toolbox.read_contract])
    return Scenario(agent, list(replies), replies, Verdict("budget", "session"))


def drift() -> Scenario:
    """Six level turns, then four that take off, for about $0.60 in all."""
    inputs = [2000, 2200, 2400, 2600, 2800, 3000, 14_000, 30_000, 60_000, 120_000]
    replies = {f"Write part {n}.": [say("Written.", Usage(tokens, 100))] for n, tokens in enumerate(inputs, 1)}
    return Scenario(AgentSpec("novelist"), list(replies), replies, Verdict("cost_drift", "turn_cost|call_cost"))


def handoffs() -> Scenario:
    """Five agents take over from each other in turn. None of them runs inside another."""
    names = ["triage", "accounts", "billing", "disputes", "refunds"]
    agent = AgentSpec(names[-1], [toolbox.issue_refund])
    for name in reversed(names[:-1]):
        agent = AgentSpec(name, hands_off_to=agent)
    transfers = [call(f"transfer_to_{name}") for name in names[1:]]
    replies = {"I was charged twice.": [*transfers, call("issue_refund", order="O-88"), say("Refunded.")]}
    return Scenario(agent, list(replies), replies)


def parallel_tools() -> Scenario:
    """Four replies, each with two calls that are unlike any other."""
    rounds = [Reply(calls=[Call("ping_host", {"host": f"{kind}-{n}"}) for kind in ("web", "db")]) for n in range(4)]
    replies = {"Check the fleet.": [*rounds, say("All are up.")]}
    return Scenario(AgentSpec("operator", [toolbox.ping_host]), list(replies), replies)


def distinct_calls_no_content() -> Scenario:
    """Five different calls, which look alike once their arguments are hidden."""
    replies = {"Archive old tickets.": [*[call("archive_ticket", ticket=n) for n in range(5)], say("Archived.")]}
    return Scenario(AgentSpec("janitor", [toolbox.archive_ticket]), list(replies), replies, captures_content=False)


def reused_agent() -> Scenario:
    """Eight turns of $0.25. Adding up the agent's lifetime totals instead would give $9."""
    replies = {f"Translate page {n}.": [say("Translated.", Usage(100_000, 50))] for n in range(1, 9)}
    return Scenario(AgentSpec("translator"), list(replies), replies)

"""Sends recorded traces through the built collector, and prints the trips and metrics that come out."""

import textwrap

from examples.collector import ROOT, Collector, Json

RECORDINGS = {
    "conversation_linear": "a long conversation (healthy)",
    "polling": "polls a job until it is done (healthy)",
    "validation_converges": "corrects its output step by step (healthy)",
    "fanout_parallel": "runs sub-agents in parallel (healthy)",
    "cascade_diverging": "breaks another field with each retry",
    "storm_outer_loop": "is restarted again and again around a failing tool",
    "recursion_unwinds": "agents delegate in a circle",
    "drift_growing_payloads": "each turn costs more than the last",
    "budget_spent_slowly": "spends steadily and does not stop",
    "storm_queue": "one tool fails for every item of a queue",
}


def show(trip: Json) -> None:
    print(f"  {trip['runguard.detector']} ({trip['runguard.pattern']}, {trip['runguard.action']})")
    if "runguard.session.id" in trip:
        print(f"    session {trip['runguard.session.id']}, spend ${trip['runguard.session.cost_usd']:.4f}")
    print(textwrap.fill(trip["runguard.reason"], 100, initial_indent="    ", subsequent_indent="    "))


def main() -> None:
    with Collector() as collector:
        print(f"The collector is listening on {collector.otlp_url}. Sending recorded Pydantic AI traces:\n")
        for name, story in RECORDINGS.items():
            requests = (ROOT / "testdata/traces/pydantic-ai" / f"{name}.jsonl").read_bytes().splitlines()
            for request in requests:
                collector.send(request)
            print(f"  {name:<24}{len(requests):>3} spans  {story}")
        metrics = collector.metrics("trips")
        collector.stop()
        trips = collector.trips()

    print(f"\n{len(trips)} trips came out of the pipeline as runguard.trip spans:\n")
    for trip in trips:
        show(trip)
    print("\nScraped from the collector's metrics:\n")
    for series in metrics:
        print(f"  {series}")
    print("\nThe collector has stopped.")
    if not trips or not metrics:
        raise SystemExit("The runaway agents should have tripped.")


if __name__ == "__main__":
    main()

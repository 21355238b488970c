"""Asks the calculator of genai-prices what calls cost, for the Go tests to compare against."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime

from genai_prices import Usage, calc_price, types
from table import (
    MEDIA,
    Json,
    alternatives,
    billed_by_token,
    condition,
    conditional_prices,
    modes,
    stated,
    tier_starts,
    unix,
)

# Unrelated sizes, so that two wrong rates do not cancel out.
INPUT_TOKENS = 10_007
OTHER_TOKENS = {"output": 1_009, "cache_read": 3_001, "cache_write": 503, "cache_write_1h": 211}
MEDIA_TOKENS = {"input": 1_201, "output": 101, "cache_read": 307}

STANDARD: dict[str, dict[str, str]] = {"": {}}

REGEXP_EXAMPLES = {r"\d{4}-\d{2}-\d{2}": "2026-03-17", r"\d{8}": "20260317", r"\d": "1", "[-@]": "@"}


def example_names(model: types.ModelInfo) -> Iterator[str]:
    """Guess a name for each way of matching the model. The calculator decides what each one means."""
    yield model.id.lower()
    for one in alternatives(model.match):
        name = one.get("regexp", "").strip("^$")
        for syntax, example in REGEXP_EXAMPLES.items():
            name = name.replace(syntax, example)
        literals = [one.get("equals", ""), one.get("prefix", ""), *one.get("contains", []), one.get("suffix", "")]
        name = name.replace("\\", "") or "".join(literals)
        yield name
        yield re.sub(r"-(20\d\d)-(\d\d)-(\d\d)", r"-\1\2\3", name)
        if "prefix" in one:
            yield f"{name}-x"
        if "unless" in one:
            yield f"{name}-preview-tts"


def probes(model: types.ModelInfo, today: date, context: dict[str, str]) -> list[tuple[int, int]]:
    """Unix times and prompt sizes on both sides of every edge in the model's prices."""
    times, sizes = {unix(today)}, {INPUT_TOKENS}
    changes: list[types.ConditionalPrice | types.PriceVariant] = [*conditional_prices(model)]
    changes += [variant for variant in model.price_variants or [] if variant.when == context]
    for each in changes:
        when = condition(each.constraint)
        edges = [when["since"]] if "since" in when else [unix(today) + second for second in when.get("daily", [])]
        times |= {edge + step for edge in edges for step in (-1, 0)}
        sizes |= {start + step for start in tier_starts(each.prices) for step in (0, 1)}
    return [(at, size) for at in sorted(times) for size in sorted(sizes)]


def calculate(provider: str, name: str, at: int, input_tokens: int, context: dict[str, str]) -> types.PriceCalculation:
    usage = Usage(input_tokens=input_tokens, **{f"{kind}_tokens": count for kind, count in OTHER_TOKENS.items()})
    moment = datetime.fromtimestamp(at, UTC)
    return calc_price(usage, name, provider_id=provider or None, genai_request_timestamp=moment, price_context=context)


def cost_with_extras(provider: str, name: str, today: date, model: types.ModelInfo) -> Json:
    """A call with tokens of every medium, and one search of each kind that the model has a fee for."""
    moment = datetime.fromtimestamp(unix(today), UTC)
    priced = stated(model.get_prices(moment))
    if not any(word in key for key in priced for word in (*MEDIA, "searches")):
        return {}
    searches = {kind: 1 for kind in ("web_searches", "storage_searches") if f"{kind}_kcount" in priced}
    counts = {f"{kind}_tokens": count for kind, count in OTHER_TOKENS.items()} | searches
    for medium in MEDIA:
        keys = (f"input_{medium}_tokens", f"output_{medium}_tokens", f"cache_{medium}_read_tokens")
        counts |= dict(zip(keys, MEDIA_TOKENS.values(), strict=True))
    usage = Usage(input_tokens=INPUT_TOKENS, **counts)
    cost = calc_price(usage, name, provider_id=provider or None, genai_request_timestamp=moment).total_price
    return {"extras": searches | {"input": INPUT_TOKENS, "cost": round(cost * 10**9)}}


def spellings(providers: list[types.Provider]) -> Iterator[tuple[str, str]]:
    """Every model under its own provider, under those that resell it, and under none."""
    for provider in providers:
        resellers = [other.id for other in providers if provider.id in (other.fallback_model_providers or [])]
        for model in provider.models:
            for name in example_names(model):
                for host in (provider.id, *resellers):
                    yield host, name
                if provider.model_match and provider.model_match.is_match(name):
                    yield "", name


def golden_rows(providers: list[types.Provider], today: date) -> list[Json]:
    """One row for each provider, model and mode: its names, and [time, input tokens, nano-dollars] for each probe."""
    names: dict[tuple[str, int], list[str]] = defaultdict(list)
    models: dict[int, types.ModelInfo] = {}
    for host, name in dict.fromkeys(spellings(providers)):
        try:
            model = calculate(host, name, unix(today), INPUT_TOKENS, {}).model
        except LookupError:
            continue
        if billed_by_token(model):
            models[id(model)] = model
            names[host, id(model)].append(name)
    return [
        {
            "provider": host,
            **({"mode": mode} if mode else {}),
            "names": group,
            "costs": [
                [at, size, round(calculate(host, group[0], at, size, context).total_price * 10**9)]
                for at, size in probes(models[model], today, context)
            ],
            **({} if mode else cost_with_extras(host, group[0], today, models[model])),
        }
        for (host, model), group in names.items()
        for mode, context in (STANDARD | modes(models[model])).items()
    ]

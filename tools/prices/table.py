"""Turns the data of genai-prices into the table that internal/pricing embeds."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from genai_prices import types

Json = dict[str, Any]

# Go's regexp has no look-ahead, so a leading negative one becomes the pattern's `unless`.
# Its body may hold groups one level deep.
LEADING_LOOKAHEAD = re.compile(r"\^\(\?!((?:[^()]|\([^()]*\))*)\)(.*)")

# The package says only in a comment when the Gemini API bills another model and Vertex AI does not.
REROUTED = re.compile(r"From (\d{4}-\d\d-\d\d) the Gemini API routes .* Vertex AI pricing is separate", re.DOTALL)

# The parts of a request's context that spans report. Their values are the table's modes.
MODE_KEYS = {"service_tier", "processing", "speed"}

MEDIA = ("audio", "image", "video")
FEES = {"per_call": "requests_kcount", "web_search": "web_searches_kcount", "file_search": "storage_searches_kcount"}


def alternatives(clause: types.MatchLogic | None) -> list[Json]:
    """Flatten a clause: a name matches if it meets every condition of any one alternative."""
    match clause:
        case None:
            return []
        case types.ClauseEquals():
            return [{"equals": clause.equals.lower()}]
        case types.ClauseStartsWith():
            return [{"prefix": clause.starts_with.lower()}]
        case types.ClauseEndsWith():
            return [{"suffix": clause.ends_with.lower()}]
        case types.ClauseContains():
            return [{"contains": [clause.contains.lower()]}]
        case types.ClauseRegex():
            if found := LEADING_LOOKAHEAD.fullmatch(clause.regex):
                unless, rest = found.groups()
                return [{"unless": f"^(?:{unless})"} | ({"regexp": f"^{rest}"} if rest else {})]
            return [without_empty(prefix=literal_start(clause.regex), regexp=clause.regex)]
        case types.ClauseOr():
            return [one for part in clause.or_ for one in alternatives(part)]
        case types.ClauseAnd():
            return conjunction(clause.and_)
    raise ValueError(f"unknown kind of clause: {clause}")


def literal_start(regex: str) -> str:
    """Text that every match starts with, which spares the Go side running the regexp on most names."""
    found = re.match(r"\^((?:[a-z0-9/-]|\\\.)+)(?![?*{])", regex)
    outside_groups = re.sub(r"\([^()]*\)", "", regex)
    return found[1].replace("\\", "") if found and "|" not in outside_groups else ""


def conjunction(clauses: list[types.MatchLogic]) -> list[Json]:
    def both(left: Json, right: Json) -> Json:
        if "equals" in right or (left.keys() & right.keys()) - {"contains"}:
            raise ValueError(f"the table's patterns cannot express {clauses}")
        return left | right | without_empty(contains=left.get("contains", []) + right.get("contains", []))

    joined: list[Json] = [{}]
    for clause in clauses:
        joined = [both(left, right) for left in joined for right in alternatives(clause)]
    return joined


def matcher(clause: types.MatchLogic | None) -> Json:
    found = alternatives(clause)
    return without_empty(
        names=list(dict.fromkeys(one["equals"] for one in found if "equals" in one)),
        patterns=[one for one in found if "equals" not in one],
    )


def without_empty(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}


def conditional_prices(model: types.ModelInfo) -> list[types.ConditionalPrice]:
    if isinstance(model.prices, types.ModelPrice):
        return [types.ConditionalPrice(prices=model.prices)]
    return model.prices


def stated(price: types.ModelPrice) -> dict[str, Decimal | types.TieredPrices]:
    return {key: value for key, value in vars(price).items() if value is not None}


def billed_by_token(model: types.ModelInfo) -> bool:
    """False for a model billed only by the hour, page or character. A model with no rates at all is free."""
    units = {key for each in conditional_prices(model) for key in stated(each.prices)}
    return not units or bool(units & {"input_mtok", "output_mtok", "requests_kcount"})


def tier_starts(price: types.ModelPrice) -> list[int]:
    tiered = [rate for rate in stated(price).values() if isinstance(rate, types.TieredPrices)]
    return sorted({tier.start for rate in tiered for tier in rate.tiers})


def rates(price: types.ModelPrice, input_tokens: int) -> list[float]:
    """USD per million input, output, cache-read, cache-write and one-hour cache-write tokens, at this prompt size."""

    def rate(key: str, default: float = 0) -> float:
        value = stated(price).get(key)
        if isinstance(value, types.TieredPrices):
            value = [value.base, *(tier.price for tier in value.tiers if input_tokens > tier.start)][-1]
        return default if value is None else float(value)

    fresh = rate("input_mtok")
    write = rate("cache_write_mtok", fresh)
    return [fresh, rate("output_mtok"), rate("cache_read_mtok", fresh), write, rate("cache_write_1h_mtok", write)]


def unix(day: date) -> int:
    return int(datetime.combine(day, time(), UTC).timestamp())


def second_of_day(moment: time) -> int:
    return int(datetime.combine(date(1970, 1, 1), moment, moment.tzinfo or UTC).timestamp()) % 86400


def condition(constraint: types.StartDateConstraint | types.TimeOfDateConstraint | None) -> Json:
    match constraint:
        case None:
            return {}
        case types.StartDateConstraint():
            return {"since": unix(constraint.start_date)}
        case types.TimeOfDateConstraint():
            return {"daily": [second_of_day(constraint.start_time), second_of_day(constraint.end_time)]}
    raise ValueError(f"unknown kind of constraint: {constraint}")


def flat(price: types.ModelPrice, key: str) -> Decimal:
    rate = stated(price).get(key, Decimal(0))
    if not isinstance(rate, Decimal):
        raise ValueError(f"the table cannot express a tiered {key}: {price}")
    return rate


def media_rates(price: types.ModelPrice, medium: str) -> list[float]:
    """USD per million input, output and cache-read tokens of a medium. Zero is the rate of text."""
    fresh = flat(price, f"input_{medium}_mtok")
    cached = flat(price, f"cache_{medium}_read_mtok") if "cache_read_mtok" in stated(price) else fresh
    found = [float(fresh), float(flat(price, f"output_{medium}_mtok")), float(cached)]
    return found if any(found) else []


def price_row(each: types.ConditionalPrice) -> Json:
    return condition(each.constraint) | without_empty(
        rates=rates(each.prices, 0),
        tiers=[{"above": start, "rates": rates(each.prices, start + 1)} for start in tier_starts(each.prices)],
        **{medium: media_rates(each.prices, medium) for medium in MEDIA},
        **{fee: float(flat(each.prices, key) / 1000) for fee, key in FEES.items()},
    )


def modes(model: types.ModelInfo) -> dict[str, dict[str, str]]:
    """The request context that selects each of the model's other prices, by mode."""
    found: dict[str, dict[str, str]] = {}
    for variant in model.price_variants or []:
        if variant.when.keys() & MODE_KEYS and stated(variant.prices):
            (mode,) = variant.when.values()
            if found.setdefault(mode, variant.when) != variant.when:
                raise ValueError(f"the mode {mode} of {model.id} has two meanings")
    return found


def prices_in(model: types.ModelInfo, context: dict[str, str]) -> list[types.ConditionalPrice]:
    """What the package resolves a context to, from each day on which that may change."""
    variants = [variant for variant in model.price_variants or [] if variant.when == context]
    constraints = [each.constraint for each in conditional_prices(model)] + [each.constraint for each in variants]
    days = {each.start_date for each in constraints if isinstance(each, types.StartDateConstraint)}
    if any(isinstance(each, types.TimeOfDateConstraint) for each in constraints):
        raise ValueError(f"the table cannot express {context} of {model.id}, whose price depends on the hour")
    return [
        types.ConditionalPrice(
            constraint=types.StartDateConstraint(day) if day else None,
            prices=model.get_prices(datetime.combine(day or date.min, time(), UTC), context),
        )
        for day in [None, *sorted(days)]
    ]


def rerouted(model: types.ModelInfo) -> int:
    found = REROUTED.search(model.price_comments or "")
    return unix(date.fromisoformat(found[1])) if found else 0


def model_row(provider: types.Provider, model: types.ModelInfo) -> Json:
    row = {"provider": provider.id, "id": model.id.lower()} | matcher(model.match)
    if not billed_by_token(model):
        return row  # so that no looser pattern prices it
    return row | without_empty(
        prices=[price_row(each) for each in conditional_prices(model)],
        modes={mode: [price_row(each) for each in prices_in(model, when)] for mode, when in modes(model).items()},
        rerouted=rerouted(model),
    )


def provider_row(provider: types.Provider) -> Json:
    return without_empty(
        id=provider.id,
        called=matcher(provider.provider_match),
        makes=matcher(provider.model_match),
        resells=provider.fallback_model_providers,
    )

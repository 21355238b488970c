package formats

import (
	"cmp"
	"strings"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/provider"
)

// langfuse is a trace with its observations, or one observation, from Langfuse's API, SDKs, downloads or blob exports.
var langfuse = format{
	name:  "Langfuse JSON",
	marks: [][]string{{"observations"}, {"id", "traceId", "type", "startTime"}, {"id", "trace_id", "type", "start_time"}},
	read:  readLoosely(readLangfuse),
}

var errLangfuseList = &UnreadError{"Langfuse's traces without their observations", "save GET /api/public/v2/observations, or download each trace"}

var langfuseKinds = map[string]stepKind{"GENERATION": modelStep, "EMBEDDING": embeddingStep, "TOOL": toolStep, "AGENT": agentStep}

func readLangfuse(from record) (spans []*looseSpan, err error) {
	if _, isTrace := from["observations"]; !isTrace {
		return []*looseSpan{readObservation(from, nil)}, nil
	}
	trace, observations := from, from.list("observations")
	if inner := from.record("trace"); inner != nil {
		// A download has them twice, and only once with their inputs and outputs.
		trace = inner
		if len(inner.text("observations")) > len(textOf(observations)) {
			observations = inner.list("observations")
		}
	}
	traces := map[string]record{}
	for _, item := range from.list("traces") {
		traces[recordOf(item).text("id")] = recordOf(item)
	}
	for _, item := range observations {
		observation := recordOf(item)
		switch own := traces[observation.text("traceId")]; {
		case observation == nil:
			err = errLangfuseList
		case own != nil:
			spans = append(spans, readObservation(observation, own))
		default:
			spans = append(spans, readObservation(observation, trace))
		}
	}
	return spans, err
}

func readObservation(from, trace record) *looseSpan {
	metadata := from.record("metadata")
	span := &looseSpan{
		trace: cmp.Or(from.text("traceId"), trace.text("id")), id: from.text("id"), parent: from.text("parentObservationId"),
		name: from.text("name"), start: from.get("startTime"), end: from.get("endTime"), status: from.text("level"), message: from.text("statusMessage"),
		// Of a span that came as OTLP, Langfuse keeps the rest here.
		resource: metadata.record("resourceAttributes"), attributes: dotted(metadata.record("attributes")),
		scope: cmp.Or(metadata.record("scope").text("name"), "langfuse-sdk"), scopeVersion: metadata.record("scope").text("version"),
	}
	if span.resource == nil {
		span.resource = trace.record("metadata").record("resourceAttributes")
	}
	usage := from.record("usage")
	s := step{
		kind: langfuseKinds[strings.ToUpper(from.text("type"))], input: from.get("input"), output: from.get("output"), metadata: metadata,
		session: cmp.Or(from.text("sessionId"), trace.text("sessionId")), user: cmp.Or(from.text("userId"), trace.text("userId")),
		model: from.text("model", "providedModelName"),
	}
	// The UI gives other observations the sums of those beneath them.
	if s.kind != modelStep && s.kind != embeddingStep && s.model == "" {
		return s.describe(span)
	}
	s.cost = cmp.Or(from.record("costDetails").number("total"), from.number("calculatedTotalCost"), from.number("totalCost"), usage.number("totalCost"))
	if unit := cmp.Or(usage.text("unit"), from.text("unit")); unit == "" || unit == "TOKENS" {
		s.usage = cmp.Or(langfuseUsage(from.record("usageDetails")), langfuseUsage(usage), pricing.Usage{
			Input: int64(from.number("inputUsage", "promptTokens")), Output: int64(from.number("outputUsage", "completionTokens")),
		})
	}
	return s.describe(span)
}

// langfuseUsage adds up its counts. Each token is meant to be in one of them, but where
// input and output make the total by themselves, the others are only their parts.
func langfuseUsage(counts record) pricing.Usage {
	if counts.get("input", "output") == nil {
		raw, _ := provider.ReadUsage(textOf(counts))
		return raw.Total()
	}
	u := pricing.Usage{Input: int64(counts.number("input")), Output: int64(counts.number("output"))}
	var moreInput, moreOutput, apart int64
	for name := range counts {
		n, name := int64(counts.number(name)), snakeCase(name)
		has := func(word string) bool { return strings.Contains(name, word) }
		switch {
		case name == "input" || name == "output" || has("cost") || has("priority") || has("flex"):
			continue
		case name == "cached_content_token_count": // Gemini's, which is in its input.
			u.CacheRead = max(u.CacheRead, n)
			continue
		case strings.HasPrefix(name, "cache_"): // Anthropic's, which never are.
			apart += n
		case has("input") || has("cached"):
			moreInput += n
		case has("output") || has("reasoning") || has("thoughts"):
			moreOutput += n
		}
		switch {
		case has("cache_creation") || has("cache_write"):
			u.CacheWrite += n
			if has("1h") {
				u.CacheWriteHour += n
			}
		case has("cache"):
			u.CacheRead = max(u.CacheRead, n)
		}
	}
	if total := int64(counts.number("total")); total != u.Input+u.Output {
		u.Input, u.Output = u.Input+moreInput, u.Output+moreOutput
	}
	u.Input += apart
	return u
}

// isBareLangfuseTrace knows a trace from the UI's table or a blob export.
func isBareLangfuseTrace(o object) bool {
	return o.has("id", "timestamp", "bookmarked") && !o.has("observations") && !o.has("type")
}

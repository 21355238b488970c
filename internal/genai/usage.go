package genai

import (
	"math"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/pricing"
	providers "github.com/otel-runguard/runguard/internal/provider"
)

// maxRunTokens bounds a run's totals as providers.MaxCallTokens does a call's.
const maxRunTokens = 1e10

func (r *reading) readModel() {
	r.Model = r.str(responseModel)
	if r.Model == "" {
		r.Model = r.str(requestModel)
	}
}

func (r *reading) readUsage(maxTokens float64) {
	r.Provider = r.str(provider)
	r.readModel()
	if r.has(cost) {
		r.Cost = pricing.FromUSD(r.number(cost, 0, providers.MaxCostUSD))
	}
	if !r.has(usageObject) || !r.readUsageObject() {
		r.readCounts(maxTokens)
	}
}

// readUsageObject reports whether the span has the provider's own account, which outranks its counts.
func (r *reading) readUsageObject() bool {
	text, _ := r.text(usageObject)
	if r.structured {
		text = strings.Clone(text) // The fact keeps names from it.
	}
	usage, ok := providers.ReadUsage(text)
	if !ok || usage.Tokens == (pricing.Usage{}) {
		return false
	}
	r.Usage, r.extras, r.Mode, r.Regional = usage.Tokens, usage.Extras, usage.Mode, usage.Regional
	// An instrumentation's own figure tends to miss what is unusual.
	if usage.Cost != 0 || usage.Regional || len(usage.Extras.Steps) > 0 {
		r.Cost = usage.Cost
	}
	return true
}

func (r *reading) readCounts(maxTokens float64) {
	tokens := func(f field) int64 {
		if !r.has(f) {
			return 0
		}
		return r.count(f, maxTokens)
	}
	usage := pricing.Usage{
		Input:          tokens(inputTokens),
		Output:         tokens(outputTokens),
		CacheRead:      tokens(cacheReadTokens),
		CacheWrite:     tokens(cacheWriteTokens),
		CacheWriteHour: tokens(cacheHourTokens),
	}
	if r.cacheApart && !r.has(totalTokens) {
		usage.Input += usage.CacheRead + usage.CacheWrite
	}
	r.Usage = providers.Inclusive(usage, tokens(reasoningTokens), tokens(totalTokens))
	r.countExtras()
}

func (r *reading) count(f field, highest float64) int64 { return int64(r.number(f, 0, highest)) }

// number returns a field that is a number, or a string that spells one. It is
// zero if the field is absent, and also, with Malformed set, if it is out of range.
func (r *reading) number(f field, lowest, highest float64) float64 {
	value, ok := r.value(f)
	if !r.has(f) {
		return 0
	}
	kind := pcommon.ValueTypeStr
	if ok {
		kind = value.Type()
	}
	n := math.NaN()
	switch kind {
	case pcommon.ValueTypeInt:
		n = float64(value.Int())
	case pcommon.ValueTypeDouble:
		n = value.Double()
	case pcommon.ValueTypeStr:
		const longestNumber = 64
		if text := r.str(f); len(text) <= longestNumber {
			if parsed, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
				n = parsed
			}
		}
	case pcommon.ValueTypeEmpty:
		return 0
	default:
	}
	if n >= lowest && n <= highest {
		return n
	}
	r.Malformed = true
	return 0
}

// flag returns a field that is a boolean, or a string that spells one.
func (r *reading) flag(f field) bool {
	value, ok := r.value(f)
	return ok && (value.Bool() || strings.EqualFold(value.Str(), "true"))
}

// replaceNumber gives a field a number that the dialect found inside another value, unless the text is none.
func (r *reading) replaceNumber(f field, text string) {
	if text != "" && isDigit(text[0]) {
		r.replace(f, text)
	}
}

package provider

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// maxUsageBytes is room for some hundreds of iterations.
const maxUsageBytes = 128 << 10

// Usage is what a provider says that a call used. Its strings may point into the text that it was read from.
type Usage struct {
	Tokens pricing.Usage
	Extras pricing.Extras
	// Mode and Regional are as in pricing.Call.
	Mode     string
	Regional bool
	// Cost is the provider's own figure, or zero.
	Cost pricing.Nanos
}

// Total returns the call's tokens with those of the steps that were billed on top.
func (u *Usage) Total() pricing.Usage {
	total := u.Tokens
	for _, step := range u.Extras.Steps {
		total.Input += step.Usage.Input
		total.Output += step.Usage.Output
		total.CacheRead += step.Usage.CacheRead
		total.CacheWrite += step.Usage.CacheWrite
		total.CacheWriteHour += step.Usage.CacheWriteHour
	}
	return total
}

// ReadUsage reads any provider's usage object, or an array of those of one stream, in which later
// members replace earlier ones. It reports false for text that is neither, or has a senseless count.
func ReadUsage(text string) (Usage, bool) {
	start := rawjson.SkipSpace(text, 0)
	if len(text) > maxUsageBytes || start == len(text) || rawjson.Skip(text, start) < 0 {
		return Usage{}, false
	}
	var s statement
	s.read(text)
	for object := range rawjson.Elements(text) {
		s.read(object)
	}
	u := Usage{Tokens: s.tokens(), Extras: s.extras, Mode: s.tier, Regional: s.regional, Cost: pricing.FromUSD(s.cost)}
	if s.fast {
		u.Mode = "fast"
	}
	if s.ownKey {
		// OpenRouter's cost is then only its fee.
		u.Cost += pricing.FromUSD(s.upstreamCost)
	}
	u.Extras.Steps = s.steps()
	if !s.counted || s.senseless {
		return Usage{}, false
	}
	return u, true
}

func (s *statement) tokens() pricing.Usage {
	u := pricing.Usage{
		Input:          cmp.Or(s.prompt, s.input) + s.toolInput,
		Output:         s.output + s.thoughts,
		CacheRead:      cmp.Or(s.cacheRead, s.readApart),
		CacheWrite:     cmp.Or(s.cacheWrite, s.writtenApart),
		CacheWriteHour: s.writtenForHour,
	}
	if s.prompt+s.cacheRead+s.cacheWrite == 0 {
		// Anthropic's and Bedrock's input leaves out the cache. A gateway that adds OpenAI's names has put it in.
		u.Input += s.readApart + s.writtenApart
	}
	u = Inclusive(u, s.reasoning+s.thoughts, s.total)
	// In OpenAI's format, Gemini shows its thinking only in the total.
	u.Output = max(u.Output, s.total-u.Input)
	return u
}

// steps returns those of Anthropic's iterations that its own counts leave out.
func (s *statement) steps() (steps []pricing.Step) {
	var answering string
	for iteration := range rawjson.Elements(s.iterations) {
		if rawjson.Get(iteration, "type") == `"fallback_message"` {
			answering = rawjson.Inner(rawjson.Get(iteration, "model"))
		}
	}
	for iteration := range rawjson.Elements(s.iterations) {
		var own statement
		own.read(iteration)
		s.senseless = s.senseless || own.senseless
		step := pricing.Step{Model: rawjson.Inner(rawjson.Get(iteration, "model")), Usage: own.tokens()}
		switch rawjson.Inner(rawjson.Get(iteration, "type")) {
		case "compaction", "advisor_message":
			steps = append(steps, step)
		case "message":
			// A model that declined is billed once it has begun to answer.
			if answering != "" && step.Model != "" && step.Model != answering && step.Usage.Output > 0 {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// Inclusive adds cached and reasoning tokens to the input and output where the
// figures show that the provider left them out: a part exceeds its whole, or
// the total adds up only with it.
func Inclusive(u pricing.Usage, reasoning, total int64) pricing.Usage {
	cached := u.CacheRead + u.CacheWrite
	if u.Input == 0 && total > u.Output+cached+reasoning {
		u.Input = total - u.Output
	}
	missing := total - u.Input - u.Output
	both := missing == cached+reasoning
	cachedApart := cached > u.Input || both || missing == cached
	if cachedApart {
		u.Input += cached
	}
	if reasoning > u.Output || both || missing == reasoning && missing != cached {
		u.Output += reasoning
	}
	// An instrumentation that adds reasoning to an output that already held it overshoots the total by as much.
	if total > 0 && missing == -reasoning && u.Output >= 2*reasoning {
		u.Output -= reasoning
	}
	return u
}

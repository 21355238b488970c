package genai

import (
	"math"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/pricing"
)

// AttributeLimit is how many attributes an SDK keeps on a span by default.
const AttributeLimit = 128

// Billing is what a span says about a model call beyond its usage, so that the call is paid for once.
type Billing struct {
	// Presumed marks a span that is taken for a model call only because it has
	// usage. With any usage beneath it, it is a wrapper that repeats their sum.
	Presumed bool
	// Unmetered marks a call that has no usage, though the provider took it on and will bill it.
	Unmetered bool
	// Truncated is set when the app's SDK dropped some of the span's attributes.
	Truncated bool
	// HasInput is set when the content of a call's newest input was recorded, in a layout that could be read.
	HasInput bool
	// Instrumentation is the name of the span's scope, or in a file without scopes, of its dialect's.
	Instrumentation string
	// Ahead marks a span that ended more than five minutes in the future, and is dated by its arrival. The engine sets it.
	Ahead bool
	// FailsParent marks a span of kind Other that failed on behalf of the tool call above it.
	FailsParent bool
	// Unread marks a span of kind Other that looks like a model or tool call.
	Unread bool

	// GuessedInput and GuessedOutput are the tokens that an unmetered call's messages come to.
	GuessedInput, GuessedOutput int32
	// Attributes counts a call's attributes, dropped ones too. It grows with a history that is spread over them.
	Attributes int32
	// Mode and Alias are as in pricing.Call.
	Mode, Alias string

	// Recorder digests the name of the instrumentation that made the span, and
	// Response the provider's id for the reply. They show one call recorded twice.
	Recorder, Response Digest
}

// Priced returns what the price of a call or run depends on. An unmetered call has its guessed usage.
func (f *Fact) Priced(end int64) pricing.Call {
	call := pricing.Call{
		Provider: f.Provider, Model: f.Model, Alias: f.Alias, Mode: f.Mode, Usage: f.Usage, Reported: f.Cost, At: end,
	}
	if f.Unmetered {
		call.Usage = pricing.Usage{Input: int64(f.GuessedInput), Output: int64(f.GuessedOutput)}
	}
	return call
}

var usageFields = setOf(inputTokens, outputTokens, totalTokens, cost)

// presumeCall takes a span of no known kind for a model call if it used tokens or money.
func (r *reading) presumeCall() {
	if r.Kind != Other || r.repeatsUsage || !r.present.overlaps(&usageFields) {
		return
	}
	positive := func(f field) bool { return r.number(f, 0, maxRunTokens) > 0 }
	if positive(inputTokens) || positive(outputTokens) || positive(totalTokens) || positive(cost) {
		r.Kind, r.Presumed = ModelCall, true
		// What writes no tokens, such as an embedding or an image, is no reply.
		r.Auxiliary = !positive(outputTokens)
	}
}

// readBilling follows readUsage on a model call.
func (r *reading) readBilling() {
	r.Recorder = r.scope.name
	if id := r.str(responseID); id != "" && !isPlaceholder(id) {
		r.Response = digestOf(id)
	}
	if r.Mode = r.str(serviceTier); r.str(speed) == "fast" {
		r.Mode = "fast"
	}
	r.Truncated = r.lostAttributes()
	r.Attributes = int32(min(r.span.Attributes().Len()+int(r.span.DroppedAttributesCount()), math.MaxInt32)) //nolint:gosec // It is bounded.
	// Counts of zero say nothing: some instrumentations write them for a stream without usage.
	if r.Usage != (pricing.Usage{}) || r.Cost != 0 || r.Malformed || r.Hooked || r.Failed && !r.wasAbandoned() {
		return
	}
	r.Unmetered = true
	r.GuessedInput = r.guessTokens(inputContent)
	r.GuessedOutput = r.guessTokens(outputContent)
}

// noteInput follows takeHistory.
func (r *reading) noteInput() {
	r.HasInput = r.HasInput || slices.ContainsFunc(r.parts, func(p part) bool {
		return p.recorded && !isPlaceholder(p.body) || p.skipped || p.kind == otherPart // such as an image
	})
}

// lostAttributes also knows a full span without tokens, since some file formats leave out the count of dropped attributes.
func (r *reading) lostAttributes() bool {
	return r.span.DroppedAttributesCount() > 0 || r.span.Attributes().Len() == AttributeLimit && !r.has(inputTokens)
}

// wasAbandoned reports whether a failed call ended on the caller's side, or after
// the reply had begun. Any other failure is taken for the provider's refusal, which is free.
func (r *reading) wasAbandoned() bool {
	if r.has(firstChunk) {
		return true
	}
	class := r.failureClass()
	return slices.Contains([]string{"CancelledError", "GeneratorExit", "KeyboardInterrupt", "AbortError", "APIUserAbortError"},
		class[strings.LastIndexByte(class, '.')+1:])
}

// contentNames says where one side of a call is recorded. Each layout is a list of attribute
// names, or with a final dot their prefixes. A span may hold the same content in several layouts.
type contentNames struct {
	messages field
	layouts  [][]string
}

var (
	inputContent = contentNames{inputMessages, [][]string{
		{"gen_ai.input.messages", "gen_ai.system_instructions", "gen_ai.tool.definitions"},
		{"llm.input_messages.", "llm.tools.", "llm.prompts"},
		{"gen_ai.prompt.", "llm.request.functions."},
		{"ai.prompt.messages", "ai.prompt.tools"},
	}}
	outputContent = contentNames{outputMessages, [][]string{
		{"gen_ai.output.messages"},
		{"llm.output_messages."},
		{"gen_ai.completion."},
		{"ai.response.text", "ai.response.toolCalls"},
	}}
)

// guessTokens sizes the largest layout, or failing all of them the messages that a dialect found elsewhere.
func (r *reading) guessTokens(content contentNames) int32 {
	const bytesPerToken = 4
	bytes := 0
	for _, names := range content.layouts {
		bytes = max(bytes, r.sizeOfAttributes(names))
	}
	if bytes == 0 || r.Truncated && r.HasInput {
		text, _ := r.text(content.messages)
		bytes = max(bytes, textSize(text))
	}
	return int32(min((bytes+bytesPerToken-1)/bytesPerToken, MaxGuessedTokens)) //nolint:gosec // It is bounded.
}

// MaxGuessedTokens is about the largest context that a model takes.
const MaxGuessedTokens = 1_000_000

func (r *reading) sizeOfAttributes(names []string) (bytes int) {
	for name, value := range r.span.Attributes().All() {
		if slices.ContainsFunc(names, func(n string) bool { return name == n || strings.HasSuffix(n, ".") && strings.HasPrefix(name, n) }) {
			bytes += valueSize(value, 0)
		}
	}
	return bytes
}

func valueSize(value pcommon.Value, depth int) (bytes int) {
	const deepest = 32
	switch {
	case depth > deepest:
	case value.Type() == pcommon.ValueTypeSlice:
		for _, item := range value.Slice().All() {
			bytes += valueSize(item, depth+1)
		}
	case value.Type() == pcommon.ValueTypeMap:
		for key, item := range value.Map().All() {
			bytes += len(key) + valueSize(item, depth+1)
		}
	default:
		bytes = textSize(value.Str())
	}
	return bytes
}

// textSize counts an inline image or file for little, since a provider bills it
// at a small share of its base64. It looks only at the start of each block.
func textSize(text string) (bytes int) {
	const block, sample, blocksOfAFile = 1024, 128, 4
	encoded := 0
	for ; len(text) > block; text = text[block:] {
		if encoded++; strings.TrimLeft(text[:sample], base64Letters) != "" {
			encoded = 0
		}
		if encoded <= blocksOfAFile {
			bytes += block
		}
	}
	return bytes + len(text)
}

const base64Letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"

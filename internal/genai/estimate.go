package genai

import (
	"math"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	// longWait is past the time that the SDKs spend on failing to connect, with their retries.
	longWait = 20 * time.Second
	// A model that was given up on is taken to have written slowly, and no more than a long answer,
	// since a provider that hangs writes nothing.
	tokensPerSecond, longAnswer = 40, 4000
)

// estimate guesses the tokens of a call that will be billed, but does not say for how much.
func (r *reading) estimate() {
	if r.has(outputBytes) && r.Usage != (pricing.Usage{}) {
		// A stream that broke off has only the counts of its start.
		r.Usage.Output = max(r.Usage.Output, int64(r.guessTokens(outputContent)))
	}
	// Counts of zero say nothing: some instrumentations write them for a stream without usage.
	if r.Usage != (pricing.Usage{}) || r.Cost != 0 || r.Malformed || r.Hooked || r.Free {
		return
	}
	waited := r.span.EndTimestamp().AsTime().Sub(r.span.StartTimestamp().AsTime())
	gaveUp := r.Failed && r.span.StartTimestamp() != 0 && waited >= longWait && (r.timedOut() || r.wasCancelled())
	// Any other failure before the reply began is taken for the provider's refusal, which is free.
	if r.Failed && !gaveUp && !r.has(firstChunk) && !r.wasCancelled() {
		return
	}
	r.Unmetered = true
	r.GuessedInput, r.GuessedOutput = r.guessTokens(inputContent), r.guessTokens(outputContent)
	if gaveUp && r.GuessedOutput == 0 && !r.Auxiliary {
		r.GuessedOutput = int32(min(waited.Seconds()*tokensPerSecond, longAnswer, r.outputCap()))
	}
}

func (r *reading) outputCap() float64 {
	if limit, ok := r.span.Attributes().Get("gen_ai.request.max_tokens"); ok && limit.Int() > 0 {
		return float64(limit.Int())
	}
	return longAnswer
}

// timedOut reports whether the caller, or a gateway, stopped waiting for a provider that it had reached.
func (r *reading) timedOut() bool {
	const enough = 200
	class, message := r.failureClass(), r.failureMessage()
	text := strings.ToLower(class + " " + message[:min(len(message), enough)])
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	if says("connecttimeout", "connect timeout", "connect timed out", "pooltimeout", "dial tcp") {
		return false
	}
	return class == "504" || class == "524" || says("timeout", "timed out", "time-out", "deadline")
}

// contentNames says where one side of a call is recorded. Each layout is a list of attribute
// names, or with a final dot their prefixes. A span may hold the same content in several layouts.
type contentNames struct {
	// size is the client's own measure, which outranks the rest.
	size, messages field
	layouts        [][]string
}

var (
	inputContent = contentNames{inputBytes, inputMessages, [][]string{
		{"gen_ai.input.messages", "gen_ai.system_instructions", "gen_ai.tool.definitions"},
		{"llm.input_messages.", "llm.tools.", "llm.prompts"},
		{"gen_ai.prompt.", "llm.request.functions."},
		{"ai.prompt.messages", "ai.prompt.tools"},
	}}
	outputContent = contentNames{outputBytes, outputMessages, [][]string{
		{"gen_ai.output.messages"},
		{"llm.output_messages."},
		{"gen_ai.completion."},
		{"ai.response.text", "ai.response.toolCalls"},
	}}
)

// guessTokens sizes the largest layout, or failing all of them the messages that a dialect found elsewhere.
func (r *reading) guessTokens(content contentNames) int32 {
	if r.has(content.size) {
		return tokensIn(int(r.count(content.size, math.MaxInt32)))
	}
	bytes := 0
	for _, names := range content.layouts {
		bytes = max(bytes, r.sizeOfAttributes(names))
	}
	if bytes == 0 || r.Truncated && r.HasInput {
		text, _ := r.text(content.messages)
		bytes = max(bytes, textSize(text))
	}
	return tokensIn(bytes)
}

func tokensIn(bytes int) int32 {
	const bytesPerToken = 4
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
		encoded++
		if strings.TrimLeft(text[:sample], base64Letters) != "" {
			encoded = 0
		}
		if encoded <= blocksOfAFile {
			bytes += block
		}
	}
	return bytes + len(text)
}

const base64Letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"

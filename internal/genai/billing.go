package genai

import (
	"cmp"
	"math"
	"slices"
	"strconv"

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
	// These are as in pricing.Call.
	Mode, Alias    string
	Extras         *pricing.Extras
	Server         pricing.Server
	Regional, Free bool

	// Recorder digests the name of the instrumentation that made the span, and
	// Response the provider's id for the reply. They show one call recorded twice.
	Recorder, Response Digest
}

// Priced returns what the price of a call or run depends on. An unmetered call has its guessed usage.
func (f *Fact) Priced(end int64) pricing.Call {
	call := pricing.Call{
		Provider: f.Provider, Model: f.Model, Alias: f.Alias, Mode: f.Mode, Usage: f.Usage, Reported: f.Cost, At: end,
		Extras: f.Extras, Server: f.Server, Regional: f.Regional, Free: f.Free,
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
	if r.flag(refetched) {
		// Each fetch of a background response tells of the same call once more.
		r.Recorder = digestOf(r.span.SpanID().String())
	}
	if id := r.str(responseID); id != "" && !isPlaceholder(id) {
		r.Response = digestOf(id)
	}
	r.Mode = cmp.Or(r.Mode, r.str(serviceTier))
	if r.str(speed) == "fast" {
		r.Mode = "fast"
	}
	r.readServer()
	r.readExtras()
	r.Truncated = r.lostAttributes()
	r.Attributes = int32(min(r.span.Attributes().Len()+int(r.span.DroppedAttributesCount()), math.MaxInt32)) //nolint:gosec // It is bounded.
	r.estimate()
}

// readServer looks the address up by name. As a field, it would make every HTTP span worth reading.
func (r *reading) readServer() {
	r.Server.Address = r.attribute("server.address")
	if r.Server.Address == "" {
		return
	}
	if port, ok := r.span.Attributes().Get("server.port"); ok {
		r.Server.Port = int(port.Int())
		if port.Str() != "" {
			r.Server.Port, _ = strconv.Atoi(port.Str())
		}
	}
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

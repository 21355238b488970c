// Package intake reads a request's spans into facts that have a price, a session key and labels.
// It takes no lock, and what the engine keeps of them does not point into the request.
package intake

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/reuse"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Settings says what is read.
type Settings struct {
	// SessionKeys and ScopeKeys are those of the config, and LabelKeys the attributes that budgets and metrics are kept by.
	SessionKeys, ScopeKeys, LabelKeys []string
	Policies                          *policy.Set
	Pricer                            *pricing.Pricer
}

// Reader is what all batches share. It is safe for concurrent use.
type Reader struct {
	Settings
	facts   *genai.Reader
	crowded crowdedCalls
	skews   clockSkews
}

// NewReader returns one with the given settings.
func NewReader(settings Settings) *Reader {
	return &Reader{Settings: settings, facts: genai.NewReader(settings.SessionKeys)}
}

// Span is one about GenAI.
type Span struct {
	tracetree.Span
	Trace detect.TraceID
}

// Unread is a span that looks like a model or tool call, in a format that is not read.
type Unread struct{ Service, Instrumentation string }

// Counts is what a request had beside its GenAI spans.
type Counts struct {
	Others, Invalid int64
	// LongTexts were cut short, and LargeResources not copied.
	LongTexts, LargeResources int64
}

// Batch is what one request says. Its memory serves one request after another.
type Batch struct {
	*Reader
	Spans    []Span
	Ordinary reuse.List[tracetree.Ordinary]
	Unread   []Unread
	// Unmade has the calls that were held, and whose end an ordinary span tells of.
	Unmade []genai.Digest
	Counts

	now     int64
	copies  copies
	onPanic func(cause any)
}

// NewBatch returns an empty one. A bug that a span sets off costs that span, and is passed to onPanic.
func (r *Reader) NewBatch(onPanic func(cause any)) *Batch { return &Batch{Reader: r, onPanic: onPanic} }

// LatestEnd returns that of the spans, or zero.
func (b *Batch) LatestEnd() (end int64) {
	for i := range b.Spans {
		end = max(end, b.Spans[i].End)
	}
	return end
}

// All yields the spans with their traces.
func (b *Batch) All(yield func(detect.TraceID, *tracetree.Span) bool) {
	for i := range b.Spans {
		if !yield(b.Spans[i].Trace, &b.Spans[i].Span) {
			return
		}
	}
}

// Clear lets go of the request, into which facts point.
func (b *Batch) Clear() {
	// The slot after the last was read into as well.
	clear(b.Spans[:min(len(b.Spans)+1, cap(b.Spans))])
	b.Spans = b.Spans[:0]
	b.Ordinary.Clear()
	b.Unread, b.Unmade, b.Counts = nil, nil, Counts{}
}

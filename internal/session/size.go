package session

import (
	"unsafe"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
)

const (
	// MaxTraceSpans and maxTraceShares are the sizes at which a trace is full.
	MaxTraceSpans  = 20_000
	maxTraceShares = 2_000
	// spanBytes is about what a trace keeps of an ordinary agent span.
	spanBytes = 256
)

// Size returns the trace's weight in spans. A bare id takes about a sixteenth of a span's memory.
func (t *Trace) Size() int { return len(t.Nodes) + len(t.Earlier)/16 + t.ExtraBytes/spanBytes }

// HasRoomFor reports whether the trace can take the span. A full one still takes
// the parents that it waits for, up to twice its size, so that its runs can end.
func (t *Trace) HasRoomFor(id uint64) bool {
	if t.Size() < MaxTraceSpans && len(t.Shares) < maxTraceShares {
		return true
	}
	return !t.overfull() && t.Awaits(id)
}

func (t *Trace) overfull() bool {
	return t.Size() >= 2*MaxTraceSpans || len(t.Shares) >= 2*maxTraceShares
}

// weigh charges the trace for what a span keeps alive beyond its node, so that
// limits.max_spans bounds memory however large that is.
func (t *Trace) weigh(span *Span) {
	if origin := span.Origin; origin != nil && !origin.weighed {
		origin.weighed = true
		t.ExtraBytes += len(origin.Resource)
	}
	t.ExtraBytes += wordBytes(&span.Tool)
	for i := range span.Quoted {
		t.ExtraBytes += int(unsafe.Sizeof(detect.Call{})) + wordBytes(&span.Quoted[i])
	}
	if span.Invalid != nil {
		for _, field := range span.Invalid.Fields {
			t.ExtraBytes += int(unsafe.Sizeof(field)) + len(field)
		}
	}
}

func wordBytes(tool *genai.Tool) int {
	if tool.Words == nil {
		return 0
	}
	return len(*tool.Words) * int(unsafe.Sizeof((*tool.Words)[0]))
}

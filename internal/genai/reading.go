package genai

import (
	"math/bits"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/pricing"
	providers "github.com/otel-runguard/runguard/internal/provider"
)

// reading is the work on one span: the fields found on it and the fact so far.
type reading struct {
	spanState
	scratch

	// values and preferences hold for the fields in found, texts for those in replaced.
	values      [maxFields]pcommon.Value
	preferences [maxFields]uint8
	texts       [maxFields]string
}

// spanState is the part of a reading that starts from zero for each span.
type spanState struct {
	*Fact
	reader *Reader
	span   ptrace.Span
	scope  Scope

	// present is the fields that count: those found or replaced, less those dropped.
	present, found, replaced fieldSet
	// inScope tells a dialect's hook that the scope is one of its own.
	inScope bool
	// repeatsUsage marks a span whose usage is known to be that of another.
	repeatsUsage bool
	// cacheApart marks a span whose input is known to leave out the cached tokens.
	cacheApart bool
	// extras reach the fact only if there are any.
	extras pricing.Extras
	// flatHistory names the attributes that hold a model call's input one message at a time.
	flatHistory *flatLayout
	// flatMessages is how many of those there are.
	flatMessages int
	// replyText is the model's reply, where a dialect has it as plain text.
	replyText content
	// hasOwnSpan reports whether a rejected call of a tool shows on a span, so
	// that its result in a later message adds nothing.
	hasOwnSpan func(r *reading, tool string) bool
}

var readings = sync.Pool{New: func() any { return new(reading) }}

func newReading() *reading { return readings.Get().(*reading) }

// release returns the reading to the pool, holding on to nothing of the span.
func (r *reading) release() {
	for word := range r.found {
		for set := r.found[word] | r.replaced[word]; set != 0; set &= set - 1 {
			f := word*64 + bits.TrailingZeros64(set)
			r.values[f], r.texts[f] = pcommon.Value{}, ""
		}
	}
	r.spanState = spanState{}
	r.reset()
	readings.Put(r)
}

func (r *reading) interpret() {
	r.Remote = r.span.Kind() == ptrace.SpanKindClient
	r.readOperation()
	if r.scope.name == 0 {
		r.findScope()
	}
	r.refine()
	r.readOwnSpan()
	r.presumeCall()
	r.Remote = r.Remote && r.Kind == Run
	r.Unread = r.Unread && r.Kind == Other
	if r.Kind == Ignored {
		return
	}
	r.Instrumentation = r.scope.text
	if r.Kind != Other {
		r.Failed = r.Failed || r.str(errorType) != ""
		if r.Agent == "" {
			r.Agent = r.str(agentName)
		}
	}
	switch r.Kind {
	case Run:
		if r.Agent == "" {
			r.Agent = r.agentInSpanName()
		}
		r.readUsage(maxRunTokens)
	case ModelCall:
		r.readUsage(providers.MaxCallTokens)
		if !r.Auxiliary {
			r.findMessagesInEvents()
			r.AskedForTools = r.AskedForTools || r.asksForTools()
			r.readHistory()
		}
		r.readBilling()
	case ToolCall:
		r.readToolSpan()
		r.Invalid = r.Invalid.of(r.Tool.Name)
	case Other:
		r.readModel()
	default:
	}
	r.Refused = r.Refused || r.Failed && r.wasRefused()
	r.Unmetered = r.Unmetered && !r.Refused
}

// refine lets each dialect whose scope or marks the span has correct the reading.
func (r *reading) refine() {
	if own := r.scope.dialect; !r.present.overlaps(&r.reader.marks) && (own == nil || own.refine == nil) {
		return
	}
	for i := range r.reader.hooks {
		h := &r.reader.hooks[i]
		if inScope := h.dialect == r.scope.dialect; inScope || r.present.overlaps(&h.marks) {
			// A dialect knows which of its spans are wrappers.
			r.inScope, r.Unread = inScope, false
			h.dialect.refine(r)
		}
	}
}

// attribute finds an attribute that has no field, by a search of all the span's.
func (r *reading) attribute(name string) string {
	if value, ok := r.span.Attributes().Get(name); ok {
		return value.Str()
	}
	return ""
}

func (r *reading) findScope() {
	for _, d := range dialects {
		if d.claims != nil && d.claims(r) {
			r.scope.dialect = d
			if len(d.scopes) > 0 {
				r.scope.text = d.scopes[0]
			}
			if d.traits != nil {
				r.scope.traits = d.traits("")
			}
			return
		}
	}
}

func (r *reading) offer(k *key, value pcommon.Value) {
	f := k.field % maxFields
	if r.has(f) && r.preferences[f] <= k.preference {
		return
	}
	r.values[f], r.preferences[f] = value, k.preference
	r.found.add(f)
	r.present.add(f)
}

func (r *reading) has(f field) bool { return r.present.has(f) }

func (r *reading) drop(fields ...field) {
	for _, f := range fields {
		r.present.remove(f)
	}
}

// replace gives a field a text that the dialect found somewhere else.
func (r *reading) replace(f field, text string) {
	r.texts[f] = text
	r.replaced.add(f)
	r.present.add(f)
}

// alias makes a field read as another does, if that one is present.
func (r *reading) alias(f, source field) {
	if r.has(source) {
		r.set(f, r.values[source])
	}
}

// set gives a field a value that the dialect found somewhere else.
func (r *reading) set(f field, value pcommon.Value) {
	r.values[f] = value
	r.found.add(f)
	r.present.add(f)
	r.replaced.remove(f)
}

// setFromAttribute gives an absent field an attribute that is not one of its keys.
func (r *reading) setFromAttribute(f field, name string) {
	if value, ok := r.span.Attributes().Get(name); ok && !r.has(f) {
		r.set(f, value)
	}
}

// setFromEvent gives an absent field the attribute of the last event of that name to have it.
func (r *reading) setFromEvent(f field, event, attribute string) {
	events := r.span.Events()
	for i := events.Len() - 1; i >= 0 && !r.has(f); i-- {
		if events.At(i).Name() != event {
			continue
		}
		if value, ok := events.At(i).Attributes().Get(attribute); ok {
			r.set(f, value)
		}
	}
}

// value returns a field's attribute, unless it is absent or was replaced.
func (r *reading) value(f field) (pcommon.Value, bool) {
	return r.values[f], r.present.has(f) && !r.replaced.has(f)
}

// str returns a field that is a string, or "".
func (r *reading) str(f field) string {
	if value, ok := r.value(f); ok {
		return value.Str()
	}
	if r.has(f) {
		return r.texts[f]
	}
	return ""
}

// text returns a field that holds content, as JSON if it is structured. The
// text may be in scratch space, so it must not reach the fact.
func (r *reading) text(f field) (string, bool) {
	if value, ok := r.value(f); ok {
		return r.textOf(value)
	}
	return r.str(f), r.has(f)
}

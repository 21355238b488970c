package genai

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// MaxSessionKeys is how many configured session keys a Reader uses.
const MaxSessionKeys = 32

// Reader turns spans into facts. It is immutable and safe for concurrent use.
type Reader struct {
	keys       keyTable
	scopes     map[string]*dialect
	rejections []rejection
	// opensRejection is set for the first byte of each rejection.
	opensRejection [256]bool
	hooks          []hook
	// marks are those of all the hooks.
	marks fieldSet
	// lastRank is that of a session id that a dialect finds inside another value.
	lastRank uint8
}

// hook is a dialect that refines readings, with its marks at hand.
type hook struct {
	marks   fieldSet
	dialect *dialect
}

// NewReader returns a Reader that looks for a session id under the given
// attribute names, best first, and then under the dialects' own.
func NewReader(sessionKeys []string) *Reader {
	r := &Reader{scopes: map[string]*dialect{}}
	sessionKeys = slices.Clone(sessionKeys[:min(len(sessionKeys), MaxSessionKeys)])
	var preferences [maxFields]uint8
	for _, d := range dialects {
		sessionKeys = append(sessionKeys, d.sessionKeys...)
		r.rejections = append(r.rejections, d.rejections...)
		if d.refine != nil {
			r.hooks = append(r.hooks, hook{d.marks, d})
			r.marks = fieldSet{r.marks[0] | d.marks[0], r.marks[1] | d.marks[1]}
		}
		for _, name := range d.scopes {
			r.scopes[name] = d
		}
		for f, names := range d.keys {
			for _, name := range names {
				k := r.keys.add(name)
				k.field, k.preference = f, preferences[f]
				preferences[f]++
			}
		}
	}
	for _, known := range r.rejections {
		r.opensRejection[known.opening[0]] = true
	}
	r.lastRank = uint8(len(sessionKeys)) //nolint:gosec // MaxSessionKeys and the dialects' few.
	for rank, name := range sessionKeys {
		if name != "" {
			k := r.keys.add(name)
			k.rank = min(k.rank, uint8(rank))
		}
	}
	r.keys.add(GuessedSessionKey).rank = GuessedRank
	return r
}

// Scope is what holds for all the spans of one instrumentation scope. The zero
// value is an unknown scope.
type Scope struct {
	text         string
	name         Digest
	dialect      *dialect
	traits       traits
	volatileKeys []string
}

// Scope recognises an instrumentation scope.
func (r *Reader) Scope(scope pcommon.InstrumentationScope) Scope {
	s := Scope{text: scope.Name(), dialect: r.scopes[scope.Name()]}
	if scope.Name() != "" {
		s.name = digestOf(scope.Name())
	}
	if s.dialect != nil && s.dialect.traits != nil {
		s.traits = s.dialect.traits(scope.Version())
	}
	return s
}

// WithVolatileKeys returns a Scope that leaves these keys, at any depth, out of
// tool arguments. It keeps the slice.
func (s Scope) WithVolatileKeys(keys []string) Scope {
	s.volatileKeys = keys
	return s
}

// Resource returns the best session key among a resource's attributes.
func (r *Reader) Resource(res pcommon.Resource) SessionKey {
	var session SessionKey
	for name, value := range res.Attributes().All() {
		if !r.keys.mayHold(name) {
			continue
		}
		if k := *r.keys.slot(name); k != nil && k.rank != noRank {
			session.offer(value, k.rank)
		}
	}
	return session
}

// offer takes the value as the id if it is one, and ranks better.
func (s *SessionKey) offer(value pcommon.Value, rank uint8) {
	if s.ID != "" && s.Rank <= rank {
		return
	}
	id := value.Str()
	if id == "" && value.Type() == pcommon.ValueTypeInt {
		id = value.AsString()
	}
	// A placeholder would fuse every session whose id was redacted.
	if id != "" && !isPlaceholder(id) {
		*s = SessionKey{ID: id, Rank: rank}
	}
}

// Read returns the span's session, and whether it says more, as few ordinary spans do.
// Only then is fact overwritten. It never changes the span.
func (r *Reader) Read(span ptrace.Span, scope *Scope, fact *Fact) (session SessionKey, more bool) {
	// An ordinary span has no field, and never takes a reading from the pool.
	var in *reading
	for name, value := range span.Attributes().All() {
		if !r.keys.mayHold(name) {
			continue
		}
		k := *r.keys.slot(name)
		if k == nil {
			continue
		}
		if k.rank != noRank {
			session.offer(value, k.rank)
		}
		if k.field != noField {
			if in == nil {
				in = newReading()
			}
			in.offer(k, value)
		}
	}
	if in == nil {
		if scope.dialect == nil && !isOwnSpan(span.Name()) && (session.ID == "" || !hasFailed(span)) {
			return session, false
		}
		in = newReading()
	}
	*fact = Fact{}
	fact.Session, fact.Failed = session, hasFailed(span)
	in.Fact, in.reader, in.span, in.scope = fact, r, span, *scope
	in.interpret()
	in.release()
	return fact.Session, true
}

func hasFailed(span ptrace.Span) bool { return span.Status().Code() == ptrace.StatusCodeError }

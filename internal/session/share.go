package session

import (
	"cmp"

	"github.com/otel-runguard/runguard/internal/detect"
)

// shareRef is an index into Trace.Shares. Zero means none.
type shareRef = int32

// share is the spans of a trace that wait on the same ancestor and have the same
// session key and turn so far. Whatever arrives later applies to them alike, so
// they move between sessions as one.
type share struct {
	Top  ref  `cbor:"1,keyasint,omitempty"`
	Turn ref  `cbor:"2,keyasint,omitempty"`
	Key  *Key `cbor:"3,keyasint,omitempty"`
	// Next is the next share that waits on Top.
	Next  shareRef `cbor:"-"`
	Tally tally    `cbor:"5,keyasint"`
	// Service sent the span that started first, at Start. Last ended last, at End.
	Service string     `cbor:"6,keyasint,omitempty"`
	Start   int64      `cbor:"7,keyasint,omitempty"`
	Last    ref        `cbor:"8,keyasint,omitempty"`
	End     int64      `cbor:"9,keyasint,omitempty"`
	Limits  *AppLimits `cbor:"10,keyasint,omitempty"`

	// Home is the session that has been given Posted and PostedTurn.
	Home       *Key      `cbor:"11,keyasint,omitempty"`
	Posted     Totals    `cbor:"12,keyasint,omitzero"`
	PostedTurn turnShare `cbor:"13,keyasint,omitzero"`

	// unposted is set while the share is in work.unposted.
	unposted bool
	// folding is set between finding a share's twin and adding it to that.
	folding bool
}

// live is false for a share that was folded into another.
func (s *share) live() bool { return s.Last != 0 }

func (s *share) branch() ref { return path{top: s.Top, turn: s.Turn}.branch() }

// shareKey is a share's identity.
type shareKey struct {
	top, turn ref
	hash      uint64
	// rank is the key's plus one, or zero without a key.
	rank int
}

func keyOfShare(top, turn ref, key *Key) shareKey {
	if key == nil {
		return shareKey{top: top, turn: turn}
	}
	return shareKey{top, turn, key.Hash, int(key.Rank) + 1}
}

func (s *share) key() shareKey { return keyOfShare(s.Top, s.Turn, s.Key) }

func (t *Trace) findShare(key shareKey) shareRef {
	if len(t.Shares) > indexFrom/4 {
		if t.shareIndex == nil {
			t.shareIndex = map[shareKey]shareRef{}
			for i := range t.Shares {
				if s := &t.Shares[i]; s.live() && !s.folding {
					t.shareIndex[s.key()] = shareRef(i)
				}
			}
		}
		return t.shareIndex[key]
	}
	for i := range t.Shares {
		if s := &t.Shares[i]; s.Top == key.top && s.live() && !s.folding && s.key() == key {
			return shareRef(i)
		}
	}
	return 0
}

// enlist files a share under its present identity.
func (t *Trace) enlist(i shareRef) {
	s := &t.Shares[i]
	s.Next, t.Nodes[s.Top].Shares = t.Nodes[s.Top].Shares, i
	if t.shareIndex != nil {
		t.shareIndex[s.key()] = i
	}
	if s.Key == nil {
		t.keyless++
	}
}

// delist undoes enlist, but for the list, which the caller takes apart.
func (t *Trace) delist(i shareRef) {
	s := &t.Shares[i]
	delete(t.shareIndex, s.key())
	if s.Key == nil {
		t.keyless--
	}
}

// shareFor returns the share of the span being recorded, and adds the span to it.
func (t *Trace) shareFor(span *Span, p path) shareRef {
	i := t.findShare(keyOfShare(p.top, p.turn, p.key))
	if i == 0 {
		if i = t.freeShares; i != 0 {
			t.freeShares = t.Shares[i].Next
		} else {
			i = shareRef(len(t.Shares))
			t.Shares = shareArrays.extend(t.Shares)
		}
		t.Shares[i] = share{
			Top: p.top, Turn: p.turn, Key: p.key, Service: span.Origin.Service, Start: span.Start, Last: span.node, End: span.End,
			unposted: t.Shares[i].unposted,
		}
		t.enlist(i)
		t.offerSession(i)
		return i
	}
	t.widen(i, span.Origin.Service, span.Start, span.node, span.End)
	return i
}

func (t *Trace) widen(i shareRef, service string, start int64, last ref, end int64) {
	s := &t.Shares[i]
	if end >= s.End {
		s.Last, s.End = last, end
	}
	if start < s.Start {
		s.Service, s.Start = service, start
		t.offerSession(i)
	}
}

// offerSession makes share i the lender of its turn and trace if it has the best
// key and, among equals, started first and so is the outermost.
func (t *Trace) offerSession(i shareRef) {
	s := &t.Shares[i]
	if s.Key == nil {
		return
	}
	for _, lender := range t.lenders(s) {
		o := &t.Shares[*lender]
		if *lender != i && (o.Key == nil || cmp.Or(cmp.Compare(s.Key.Rank, o.Key.Rank), cmp.Compare(s.Start, o.Start), cmp.Compare(s.Key.Hash, o.Key.Hash)) < 0) {
			*lender, t.work().lendersChanged = i, true
		}
	}
}

func (t *Trace) lenders(s *share) [2]*shareRef {
	return [...]*shareRef{&t.Nodes[s.branch()].Lender, &t.Lender}
}

func (t *Trace) markUnposted(i shareRef) {
	if s := &t.Shares[i]; !s.unposted {
		s.unposted = true
		t.work().unposted = append(t.work().unposted, i)
	}
}

// home returns the session of a span with the given key in the given branch.
func (t *Trace) home(key *Key, branch ref) *Key {
	if key = cmp.Or(key, t.Shares[t.Nodes[branch].Lender].Key, t.Shares[t.Lender].Key); key != nil {
		return key
	}
	if t.Fallback == nil {
		t.Fallback = TraceKey(t.Scope, t.ID)
	}
	return t.Fallback
}

func (t *Trace) homeOf(n ref) *Key {
	p := t.resolve(n)
	return t.home(p.key, p.branch())
}

// belongs reports whether span is one of this trace's, and is now in the given session.
func (t *Trace) belongs(span detect.SpanRef, session *Key) bool {
	if span.Trace != t.ID {
		return false
	}
	n := t.find(span.Span)
	return n != 0 && sameSession(t.homeOf(n), session)
}

// Sessions returns the sessions that a request made in this trace may be part of.
// outermost is the trace's own, and running says that its run has not ended.
// unfinished is the latest sessions of other runs that have not.
func (t *Trace) Sessions() (outermost *Key, running bool, unfinished []*Key) {
	const most = 16
	outermost = t.home(nil, 0)
	for i := len(t.Shares) - 1; i > 0; i-- {
		switch s := &t.Shares[i]; {
		case !s.live() || s.Home == nil || s.Turn != 0 || s.Top == 0 && t.HasRuns:
		case sameSession(s.Home, outermost):
			running = true
		case len(unfinished) < most:
			unfinished = append(unfinished, s.Home)
		}
	}
	return outermost, running, unfinished
}

// Unnamed returns how many of the trace's model calls no span gives a session id, and their service.
func (t *Trace) Unnamed() (service string, calls int64) {
	for i := range t.Shares {
		if s := &t.Shares[i]; s.live() && s.Home != nil && s.Home.IsTraceID() {
			service, calls = s.Service, calls+s.Tally.Totals.ModelCalls
		}
	}
	return service, calls
}

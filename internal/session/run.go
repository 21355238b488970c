package session

import (
	"cmp"
	"slices"
	"sync"

	"github.com/otel-runguard/runguard/internal/detect"
)

// maxRunFailures leaves room for a failure to be told twice, and for a streak that first makes progress.
const maxRunFailures = 3 * detect.MaxFailures

// run is the recent doings of one agent invocation. It is kept by the trace and
// not the session, so that any number of sub-agents can work side by side.
type run struct {
	Agent string `cbor:"1,keyasint,omitempty"`
	// Start is that of the first reply, which Replies may have lost.
	Start   int64   `cbor:"2,keyasint,omitempty"`
	Replies []reply `cbor:"3,keyasint,omitempty"`
	// Calls is in order of start, which for one reply's calls does not vary with their speed.
	Calls    []detect.Call `cbor:"4,keyasint,omitempty"`
	Failures []failure     `cbor:"5,keyasint,omitempty"`
}

// reply is a model call that answered.
type reply struct {
	Start         int64  `cbor:"1,keyasint"`
	End           int64  `cbor:"2,keyasint"`
	Node          ref    `cbor:"3,keyasint"`
	Prompt        uint32 `cbor:"4,keyasint,omitempty"`
	AskedForTools bool   `cbor:"5,keyasint,omitempty"`
}

var spareRuns = sync.Pool{New: func() any { return new(run) }}

// release gives up r, which must no longer be reachable.
func (r *run) release() {
	replyArrays.give(r.Replies)
	callArrays.give(r.Calls)
	failureArrays.give(r.Failures)
	*r = run{}
	spareRuns.Put(r)
}

func (t *Trace) runAt(holder ref) *run {
	n := &t.Nodes[holder]
	if n.Run == nil {
		n.Run = spareRuns.Get().(*run)
	}
	return n.Run
}

func (r *run) lastReply() *reply {
	if len(r.Replies) == 0 {
		return nil
	}
	return &r.Replies[len(r.Replies)-1]
}

// replyBefore returns the reply that led to what began at the given time, or nil.
// What a model call's input tells of was asked for by the reply before that call.
func (r *run) replyBefore(at int64, inInput bool) *reply {
	i := len(r.Replies) - 1
	if inInput {
		for i >= 0 && r.Replies[i].Start > at {
			i--
		}
		i--
	} else {
		// A streamed reply may still be going, but one that starts at the same instant is the next.
		for i >= 0 && r.Replies[i].Start >= at && r.Replies[i].End > at {
			i--
		}
	}
	if i < 0 {
		return nil
	}
	return &r.Replies[i]
}

// addReply adds a reply to the run at holder, and hands it the calls and failures that came before it did.
func (t *Trace) addReply(holder ref, added reply, window int) {
	r := t.runAt(holder)
	if len(r.Replies) == 0 && t.Nodes[holder].Flags&arrived == 0 && holder != 0 {
		t.noteUnended(holder)
	}
	at := placeByTime(r.Replies, added.Start, func(o *reply) int64 { return o.Start })
	switch {
	case at > 0 && t.sameCall(&r.Replies[at-1], &added):
		r.Replies[at-1].absorb(&added)
	case at < len(r.Replies) && t.sameCall(&r.Replies[at], &added):
		r.Replies[at].absorb(&added)
	default:
		if added.Prompt == 0 && at > 0 {
			added.Prompt = r.Replies[at-1].Prompt
		}
		r.Replies = replyArrays.insertInWindow(r.Replies, at, &added, window+1)
	}
	if r.Start == 0 || added.Start < r.Start {
		r.Start = added.Start
	}
	for i := len(r.Calls) - 1; i >= 0 && r.Calls[i].Start >= added.Start; i-- {
		r.assignReply(&r.Calls[i])
	}
	for i := len(r.Failures) - 1; i >= 0 && r.Failures[i].At >= added.Start; i-- {
		r.assignFailure(&r.Failures[i])
	}
}

// sameCall reports whether one of two replies' spans is inside the other, as with two instrumentations.
func (t *Trace) sameCall(a, b *reply) bool {
	if a.Start > b.End || b.Start > a.End {
		return false
	}
	inside := func(inner, outer ref) bool { return t.resolve(t.Nodes[inner].Parent).first == outer }
	return inside(a.Node, b.Node) || inside(b.Node, a.Node)
}

// absorb keeps the outer span's node, so that a third span around both is recognised.
func (r *reply) absorb(o *reply) {
	if o.Start <= r.Start && o.End >= r.End {
		r.Node = o.Node
	}
	r.Start, r.End = min(r.Start, o.Start), max(r.End, o.End)
	r.Prompt, r.AskedForTools = cmp.Or(r.Prompt, o.Prompt), r.AskedForTools || o.AskedForTools
}

// assignReply makes the call fresh if it turns out to belong to another reply.
func (r *run) assignReply(call *detect.Call) {
	if asked := r.replyBefore(call.Start, call.Quote != 0); asked != nil && (asked.Start != call.Reply || call.ReplyGuessed) {
		call.Reply, call.Prompt, call.ReplyGuessed, call.Fresh = asked.Start, asked.Prompt, false, true
	}
}

func (r *run) addCall(call *detect.Call, runID uint64, window int) {
	call.Run, call.Fresh = runID, true
	r.assignReply(call)
	at := placeByTime(r.Calls, call.Start, func(c *detect.Call) int64 { return c.Start })
	if len(r.Calls) >= window && at > 0 {
		// A reply of many equal calls must not push out the replies before it.
		if o := &r.Calls[at-1]; o.SameReply(call) && o.Tool == call.Tool && o.Arguments == call.Arguments && o.Outcome == call.Outcome {
			return
		}
	}
	r.Calls = callArrays.insertInWindow(r.Calls, at, call, window)
}

// judgeRun posts and judges the run's fresh calls and failures. cause is the span that brought them.
func (t *Trace) judgeRun(holder, cause ref, l Ledger) {
	r := t.Nodes[holder].Run
	var s *Session
	for i := range r.Calls {
		call := &r.Calls[i]
		if !call.Fresh {
			continue
		}
		n := cause
		if call.Span.Span != t.Nodes[cause].ID {
			n = t.find(call.Span.Span)
		}
		if home := t.homeOf(n); s == nil || !sameSession(s.Key, home) {
			t.judgeCalls(s, r, r.Calls[:i], l)
			s = l.Lock(home)
		}
		_, window := l.Windows()
		s.Own.putCall(call, window)
	}
	t.judgeCalls(s, r, r.Calls, l)
	t.judgeFailures(r, l)
}

// judgeCalls unlocks s, which may be nil.
func (t *Trace) judgeCalls(s *Session, r *run, calls []detect.Call, l Ledger) {
	if s == nil {
		return
	}
	defer l.Unlock(s)
	judge(l, s, detect.Evidence{News: detect.NewCalls, Agent: r.Agent, RunCalls: calls, SessionCalls: s.Calls()})
	markStale(calls)
	markStale(s.Own.Calls)
}

// repliedBetween reports whether a reply started strictly between the two times.
func (r *run) repliedBetween(after, before int64) bool {
	return slices.ContainsFunc(r.Replies, func(o reply) bool { return o.Start > after && o.Start < before })
}

package tracetree

import (
	"cmp"
	"math"
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/recent"
)

// maxRunFailures leaves room for a failure to be told twice, and for a streak that first makes progress.
const maxRunFailures = 3 * detect.MaxFailures

// Run is the recent doings of one agent invocation. It is kept by the tree and
// not the session, so that any number of sub-agents can work side by side.
type Run struct {
	Agent string
	// Start is that of the first reply, which Replies may have lost.
	Start   int64
	Replies []Reply
	// Calls is in order of start, which for one reply's calls does not vary with their speed.
	// Changes point into it, so it is copied before any edit but an append.
	Calls    []detect.Call
	Failures []Failure
	// Brief is kept until the run ends.
	Brief *Brief

	// bytes is what the tree has counted for the run.
	bytes int
}

// Reply is a model call that answered.
type Reply struct {
	Start  int64
	End    int64
	Node   Ref
	Prompt uint32
	// Task is the last prompt that did not come in answer to a tool call.
	Task          genai.Mark
	AskedForTools bool
}

// runAt returns the run at holder for editing, which it makes if need be.
func (t *Tree) runAt(holder Ref) *Run {
	if t.edit(holder).run() == nil {
		t.branch(holder).Run = &Run{}
	}
	return t.Nodes[holder].Run
}

// takeRun removes the run at holder.
func (t *Tree) takeRun(holder Ref) *Run {
	n := t.edit(holder)
	r := n.Run
	n.Run = nil
	t.runBytes -= r.bytes
	return r
}

func (r *Run) lastReply() *Reply {
	if len(r.Replies) == 0 {
		return nil
	}
	return &r.Replies[len(r.Replies)-1]
}

// replyBefore returns the reply that led to what began at the given time, or nil.
// What a model call's input tells of was asked for by the reply before that call.
func (r *Run) replyBefore(at int64, inInput bool) *Reply {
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
func (b *Builder) addReply(holder Ref, added *Reply) {
	r := b.runAt(holder)
	if len(r.Replies) == 0 && !b.Nodes[holder].is(arrived) && holder != 0 {
		b.noteUnended(holder)
	}
	at := recent.Place(r.Replies, added.Start, func(o *Reply) int64 { return o.Start })
	switch {
	case at > 0 && b.sameCall(&r.Replies[at-1], added):
		r.Replies[at-1].absorb(added)
	case at < len(r.Replies) && b.sameCall(&r.Replies[at], added):
		r.Replies[at].absorb(added)
	default:
		if added.Prompt == 0 && at > 0 {
			added.Prompt = r.Replies[at-1].Prompt
		}
		if at > 0 && (added.Task == 0 || r.Replies[at-1].AskedForTools) {
			added.Task = r.Replies[at-1].Task
		}
		if len(r.Replies) == cap(r.Replies) {
			r.Replies = recent.Reserve(r.Replies, b.comingTo(holder, genai.ModelCall), b.CallWindow+1)
		}
		r.Replies = recent.Insert(r.Replies, at, added, b.CallWindow+1)
	}
	if r.Start == 0 || added.Start < r.Start {
		r.Start = added.Start
	}
	if last := len(r.Calls) - 1; last >= 0 && r.Calls[last].Start >= added.Start {
		r.Calls = slices.Clone(r.Calls)
	}
	for i := recent.Place(r.Calls, added.Start-1, func(c *detect.Call) int64 { return c.Start }); i < len(r.Calls); i++ {
		call, before := &r.Calls[i], r.Calls[i].Reply
		r.assignReply(call)
		if call.Reply != before {
			call.Copies = copiesOf(call, r.Calls[:i])
		}
	}
	for i := len(r.Failures) - 1; i >= 0 && r.Failures[i].At >= added.Start; i-- {
		// A reply that comes late may part a streak.
		f := &r.Failures[i]
		r.assignFailure(f)
		f.fresh = f.fresh || f.Reply > added.Start
	}
}

// sameCall reports whether one of two replies' spans is inside the other, or its duplicate.
func (t *Tree) sameCall(a, b *Reply) bool {
	if a.Start > b.End || b.Start > a.End {
		return false
	}
	inside := func(inner, outer Ref) bool {
		return t.Outer(inner) == outer || t.Nodes[inner].SameAs == outer
	}
	return inside(a.Node, b.Node) || inside(b.Node, a.Node)
}

// absorb keeps the outer span's node, so that a third span around both is recognised.
func (r *Reply) absorb(o *Reply) {
	if o.Start <= r.Start && o.End >= r.End {
		r.Node = o.Node
	}
	r.Start, r.End = min(r.Start, o.Start), max(r.End, o.End)
	r.Task = cmp.Or(r.Task, o.Task)
	r.Prompt, r.AskedForTools = cmp.Or(r.Prompt, o.Prompt), r.AskedForTools || o.AskedForTools
}

// assignReply makes the call fresh if it turns out to belong to another reply.
func (r *Run) assignReply(call *detect.Call) {
	if asked := r.replyBefore(call.Start, call.Quote != 0); asked != nil && (asked.Start != call.Reply || call.ReplyGuessed) {
		call.Reply, call.Prompt, call.ReplyGuessed, call.Fresh = asked.Start, asked.Prompt, false, true
		call.ReplyEnd, call.Task = asked.End, asked.Task
	}
}

func (b *Builder) addCall(holder Ref, call *detect.Call) {
	r := b.runAt(holder)
	call.Run, call.Fresh = b.Nodes[holder].ID, true
	r.assignReply(call)
	at := recent.Place(r.Calls, call.Start, func(c *detect.Call) int64 { return c.Start })
	call.Copies = copiesOf(call, r.Calls)
	// A reply of many equal calls must not push out the replies before it. A single copy may be the next reply's, whose span is late.
	if len(r.Calls) >= b.CallWindow && at > 0 && call.Copies > 1 && call.IsCopyOf(&r.Calls[at-1]) {
		call.Fresh = call.Copies+1 >= detect.Flood || r.Calls[at-1].Fresh
		r.Calls = slices.Clone(r.Calls)
		r.Calls[at-1] = *call
		return
	}
	if at < len(r.Calls) {
		r.Calls = slices.Clip(r.Calls)
	}
	if len(r.Calls) == cap(r.Calls) {
		r.Calls = slices.Grow(r.Calls, min(b.comingTo(holder, genai.ToolCall), b.CallWindow))
	}
	r.Calls = slices.Insert(r.Calls, at, *call)
	r.Calls = r.Calls[max(0, len(r.Calls)-b.CallWindow):]
}

// comingTo counts a run's spans of a kind among the next of the batch, so that a list is made once for them all.
func (b *Builder) comingTo(holder Ref, kind genai.Kind) (count int) {
	for _, span := range b.coming[:min(len(b.coming), 2*b.CallWindow)] {
		if span.Kind == kind && span.path.holder() == holder {
			count++
		}
	}
	return count
}

// copiesOf returns how many equal calls the call's reply has made among the others.
func copiesOf(call *detect.Call, others []detect.Call) (copies uint8) {
	for i := len(others) - 1; i >= 0 && !call.ReplyGuessed && others[i].Start >= call.Reply; i-- {
		if o := &others[i]; call.IsCopyOf(o) {
			copies = max(copies, min(o.Copies, math.MaxUint8-1)+1)
		}
	}
	return copies
}

// tellOfRun tells of the run's fresh calls and failures. cause is the span that brought them.
func (b *Builder) tellOfRun(r *Run, cause Ref) {
	var called *detect.Called
	var session *Key
	var first int
	for i := range r.Calls {
		call := &r.Calls[i]
		if !call.Fresh {
			continue
		}
		n := cause
		call.Fresh = false
		if call.Span.Span != b.Nodes[cause].ID {
			n = b.find(call.Span.Span)
		}
		if own := b.sessionOf(n); !SameSession(session, own) {
			if called != nil {
				called.Run = r.Calls[:i]
			}
			called = b.calleds.Add()
			session, first = own, len(b.indexes)
			called.Agent, called.Run = r.Agent, r.Calls
			b.Emit(own, called)
		}
		b.indexes = append(b.indexes, i)
		called.New = b.indexes[first:]
	}
	b.tellOfFailures(r)
	b.weighRun(r)
}

// passRunUp handles the calls that waited on n. If n is a run they are its own.
// Otherwise they belong to the run above it.
func (b *Builder) passRunUp(n Ref) {
	if b.Nodes[n].run() == nil || b.Nodes[n].Kind == genai.Run {
		return
	}
	from := b.takeRun(n)
	p := b.resolve(n)
	into := b.runAt(p.holder())
	into.Agent = cmp.Or(into.Agent, from.Agent)
	for _, reply := range from.Replies {
		b.addReply(p.holder(), &reply)
	}
	if from.Brief != nil {
		if into.Brief != nil && into.Start < from.Start {
			from.Brief.Given = into.Brief.Given
		}
		into.Brief = from.Brief
	}
	for _, call := range from.Calls {
		if call.Quote == 0 && b.echoes(call.Tool, p.first) {
			b.dropEcho(call.Span, p.first)
		} else {
			b.addCall(p.holder(), &call)
		}
	}
	for _, failure := range from.Failures {
		into.addFailure(failure)
	}
	b.tellOfRun(into, n)
}

// dropEcho takes back a call that turns out to be the call outer, seen again.
func (b *Builder) dropEcho(call detect.SpanRef, outer Ref) {
	n := b.find(call.Span)
	b.edit(n).Below |= countsTool
	b.edit(outer).Flags |= wrapsItself
	b.hidden = append(b.hidden, n)
	b.Emit(b.sessionOf(n), &detect.CallEchoed{Span: call})
}

// repliedBetween reports whether a reply started strictly between the two times.
func (r *Run) repliedBetween(after, before int64) bool {
	return slices.ContainsFunc(r.Replies, func(o Reply) bool { return o.Start > after && o.Start < before })
}

package detect

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

const (
	// rememberedMarks is about 64 calls, or 32 replies in words.
	rememberedMarks = 256
	// marksPerRepeat leaves room, where a limit is raised, for each call to be one of a few in a cycle.
	marksPerRepeat = 8
	// rememberedTexts is how many replies a reply's words are held against.
	rememberedTexts = 12
	// leastReplies is how many replies of a streak are kept whole, whatever the settings.
	leastReplies = 32
	// movableReplies is how many of a trace's replies are kept whole in case they turn out to be another session's.
	movableReplies = 12
	// maxDeeds bounds the calls that are kept for one reply.
	maxDeeds = 32
)

// Progress is what no_progress remembers of a session: its latest replies
// whole, and of earlier ones only enough to know a repeat. It holds no verdict,
// so replies may come late, move to another session or be merged with a peer's.
type Progress struct {
	// Replies is in order of start.
	Replies []Reply
	// Marks and Texts are what is left of the replies that ended by Since, oldest first.
	Marks []genai.Mark
	Texts []genai.Sketch
	Since int64
	// Idle is how many of those were stale, in a row up to the last, and IdleCost what they cost.
	Idle     int
	IdleCost pricing.Nanos
	// Task is the session's latest, for the calls of a run that was given none.
	Task genai.Mark
	// From is when the breaker last held a loop. The replies that began before it are in no streak.
	From int64
}

// Reply is a model call, with the tool calls that it led to.
type Reply struct {
	Span       SpanRef
	Start, End int64
	Cost       pricing.Nanos
	// Run is that of its calls, or zero.
	Run   uint64
	Heard genai.Gist
	// Text is set if what it said in words was recorded. It is never changed.
	Text  *Text
	Deeds []Deed

	AskedForTools bool
	// Prompted is set when a user's message was the newest input.
	Prompted bool
	// Withheld is set when some of what it heard was not recorded.
	Withheld bool
	// Failed is set when the provider refused it.
	Failed bool
	// Implied is set when it has no span, and is known only from its call.
	Implied bool
}

// Text is a reply in words and the input that it answers.
type Text struct {
	Said, CutAt genai.Mark
	Inputs      genai.Inputs
	Words       genai.Sketch
}

// IsReply is false for a model call that was stopped from this side, which says nothing of the agent.
func IsReply(fact *genai.Fact) bool { return !fact.Auxiliary && !fact.Refused && !fact.Reply.Cancelled }

// Describe fills in what a model call heard and said.
func (r *Reply) Describe(fact *genai.Fact) {
	heard := &fact.Reply
	r.Heard, r.Withheld, r.Failed = heard.Heard, heard.Withheld, fact.Failed
	r.AskedForTools, r.Prompted = fact.AskedForTools && heard.CutAt == 0, fact.Prompt != 0
	if heard.Said != 0 {
		r.Text = &Text{Said: heard.Said, CutAt: heard.CutAt, Inputs: heard.Inputs, Words: heard.Words}
	}
}

// Likeness is three ways to know a tool call again. Each is zero if what it needs was not recorded.
type Likeness struct {
	// Same covers the tool, its arguments and its result without the noise.
	Same genai.Mark
	// Near leaves out the order of the arguments' words, and the result's digits.
	Near genai.Mark
	// Result covers the result alone, if that is more than an acknowledgement.
	Result genai.Mark
}

func (c *Call) likeness() Likeness {
	l := Likeness{Same: c.Same, Near: c.Near}
	if c.Long {
		l.Result = genai.Mark(c.Outcome) | 1
	}
	return l
}

// under returns the likeness of the same call made for a task.
func (l Likeness) under(task genai.Mark) Likeness {
	for _, mark := range [...]*genai.Mark{&l.Same, &l.Near, &l.Result} {
		if *mark != 0 {
			*mark = mark.With(task)
		}
	}
	return l
}

// Deed is a tool call in a reply.
type Deed struct {
	// Span and Quote tell it from other calls, as in a Call.
	Span  uint64
	Quote uint8
	Tool  string
	// Likeness is under the task of its run.
	Likeness
	Failed bool
	// End is zero for a call that is known only from messages.
	End int64
}

// AddUnanswered takes the calls that the reply asked for as answered by the results that it heard.
func (r *Reply) AddUnanswered(asked, heard []genai.Tool) {
	for i := range asked[:min(len(asked), maxDeeds)] {
		var call Call
		call.Describe(new(genai.Join(asked[i], heard[min(i, len(heard)-1)])))
		r.Deeds = append(r.Deeds, Deed{Tool: call.Tool, Likeness: call.likeness(), Failed: call.Failed})
	}
}

// AddReply takes a reply.
func (p *Progress) AddReply(reply *Reply) {
	if reply.End <= p.Since {
		return
	}
	at := recent.Place(p.Replies, reply.Start, func(r *Reply) int64 { return r.Start })
	if at > 0 {
		// A streamed reply may end after the calls that it asked for.
		if r := &p.Replies[at-1]; r.Implied && r.Start == reply.Start && r.Span.Trace == reply.Span.Trace {
			known := *reply
			known.Run, known.Deeds = r.Run, slices.Concat(r.Deeds, reply.Deeds)
			*r = known
			return
		}
	}
	p.Replies = slices.Insert(p.Replies, at, *reply)
}

// AddCall takes a call, or moves it if it was taken for another reply's before.
func (p *Progress) AddCall(call *Call) {
	p.RemoveCall(call.Span, call.Quote)
	deed := Deed{Span: call.Span.Span, Quote: call.Quote, Tool: call.Tool, Likeness: call.likeness().under(cmp.Or(call.Task, p.Task)), Failed: call.Failed}
	if call.Quote == 0 {
		deed.End = call.End
	}
	switch r := p.replyOf(call); {
	case r == nil:
		implied := Reply{Span: call.Span, Start: call.Reply, End: call.ReplyEnd, Run: call.Run, Deeds: []Deed{deed}, Implied: true}
		if call.ReplyGuessed {
			implied.Start, implied.End = call.Start, call.Start
		}
		p.AddReply(&implied)
	case len(r.Deeds) < maxDeeds:
		r.Run, r.Deeds = call.Run, append(r.Deeds, deed)
	}
}

// replyOf returns the reply that asked for a call. Failing its trace's word, that is the last one before it.
func (p *Progress) replyOf(call *Call) *Reply {
	var last *Reply
	for i := len(p.Replies) - 1; i >= 0; i-- {
		r := &p.Replies[i]
		if r.Failed || r.Start > call.Start || r.Start == call.Start && call.Quote != 0 && !r.Implied {
			continue
		}
		if r.Start == call.Reply && r.Span.Trace == call.Span.Trace {
			return r
		}
		last = cmp.Or(last, r)
	}
	if last != nil && last.AskedForTools && call.ReplyGuessed {
		return last
	}
	return nil
}

// RemoveCall takes back a call, if it is still kept whole.
func (p *Progress) RemoveCall(span SpanRef, quote uint8) {
	for i := len(p.Replies) - 1; i >= 0; i-- {
		r := &p.Replies[i]
		at := slices.IndexFunc(r.Deeds, func(d Deed) bool { return d.Span == span.Span && d.Quote == quote })
		if at < 0 {
			continue
		}
		if r.Deeds = slices.Delete(r.Deeds, at, at+1); r.Implied && len(r.Deeds) == 0 {
			p.Replies = slices.Delete(p.Replies, i, i+1)
		}
		return
	}
}

// Stop ends the streak, because the breaker has.
func (p *Progress) Stop(at int64) { p.From = max(p.From, at) }

// Bytes returns about how much memory p keeps alive beyond itself.
func (p *Progress) Bytes() int {
	bytes := cap(p.Replies)*replyBytes + cap(p.Marks)*markBytes + cap(p.Texts)*sketchBytes
	for i := range p.Replies {
		if bytes += cap(p.Replies[i].Deeds) * deedBytes; p.Replies[i].Text != nil {
			bytes += textBytes
		}
	}
	return bytes
}

func sizeOf[T any]() int { return int(reflect.TypeFor[T]().Size()) }

var (
	replyBytes, deedBytes, textBytes = sizeOf[Reply](), sizeOf[Deed](), sizeOf[Text]()
	markBytes, sketchBytes           = sizeOf[genai.Mark](), sizeOf[genai.Sketch]()
)

// Merged returns the progress of a session that several collectors have each seen part of. It is for reading only.
func Merged(parts ...*Progress) *Progress {
	all := &Progress{}
	for _, p := range parts {
		all.Replies = append(all.Replies, p.Replies...)
		all.Marks, all.Texts = append(all.Marks, p.Marks...), append(all.Texts, p.Texts...)
		if all.From = max(all.From, p.From); p.Since > all.Since {
			all.Since, all.Idle, all.IdleCost = p.Since, p.Idle, p.IdleCost
		}
	}
	slices.SortStableFunc(all.Replies, func(a, b Reply) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

// Trim keeps whole only the replies that can still matter: those of the streak,
// and a few of the newest trace unless its turn has ended in this session.
func (p *Progress) Trim(c *Config, streak *Streak, turnEnded bool) {
	if len(p.Replies) == 0 {
		return
	}
	newest := p.Replies[len(p.Replies)-1].Span.Trace
	n := 0
	for ; n < len(p.Replies); n++ {
		r, left := &p.Replies[n], len(p.Replies)-n
		// Calls may still come for the replies that are about as new as the one that broke the streak.
		over := r.End <= streak.After || turnEnded && r.Start <= streak.After
		if left <= max(leastReplies, 2*(c.NoProgress.Replies+nearMargin)) && (!over || !turnEnded && left <= movableReplies && r.Span.Trace == newest) {
			break
		}
		if over || r.Start <= streak.IdleAfter {
			p.Idle, p.IdleCost = 0, 0
		} else if r.End > p.Since {
			p.Idle, p.IdleCost = p.Idle+1, p.IdleCost+r.Cost
		}
		p.fold(r, c)
	}
	if p.Replies = slices.Delete(p.Replies, 0, n); len(p.Replies) == 0 {
		p.Replies = nil
	}
}

// fold keeps of a reply only what a repeat would be known by.
func (p *Progress) fold(r *Reply, c *Config) {
	// The words of a reply to something new are not worth their room.
	if r.Text != nil && (&past{Marks: p.Marks}).knowsAll(r.Text.Inputs[:]) {
		p.Texts = append(keepLast(p.Texts, rememberedTexts-1), r.Text.Words)
	}
	for mark := range r.marks {
		p.Marks = append(p.Marks, mark)
	}
	// Dropping many at once spares most replies the copy.
	if len(p.Marks) > rememberedMarks+rememberedMarks/8 {
		p.Marks = keepLast(p.Marks, max(rememberedMarks, marksPerRepeat*c.ToolStorm.mostRepeats()))
	}
	p.Since = max(p.Since, r.End)
}

func keepLast[T any](items []T, n int) []T { return slices.Delete(items, 0, max(0, len(items)-n)) }

// marks yields all that a later reply could repeat of this one.
func (r *Reply) marks(yield func(genai.Mark) bool) {
	each := func(marks ...genai.Mark) bool {
		for i, mark := range marks {
			if mark != 0 && (i == 0 || mark != marks[i-1]) && !yield(mark) {
				return false
			}
		}
		return true
	}
	for i := range r.Deeds {
		if d := &r.Deeds[i]; !each(d.Same, d.Near, d.Result) {
			return
		}
	}
	if each(r.Heard.Masked, r.Heard.Digitless) && r.Text != nil && each(r.Text.Said, r.Text.CutAt) {
		each(r.Text.Inputs[:]...)
	}
}

package detect

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/compact"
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
	// usualReplies is about how many a session that gets on keeps whole.
	usualReplies = 14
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
	// RepeatsFrom and RepeatsUntil are the starts of the first and last repeats that a later one could add up with.
	RepeatsFrom, RepeatsUntil int64
	// LastSaid is the SaidSum of the last reply in words, if that had not been said before.
	LastSaid uint32
}

func (p *Progress) take(event any, v *View) {
	switch event := event.(type) {
	case *Called:
		for _, i := range event.New {
			p.addCall(&event.Run[i])
		}
		p.offer(event.Agent, event.lastEnd(), v)
	case *Replied:
		p.Task = cmp.Or(event.Task, p.Task)
		p.addReply(&event.Reply)
		p.offer(event.Agent, event.End, v)
	case *CallEchoed:
		p.removeCall(event.Span, 0)
	case *Superseded:
		p.Replies = slices.DeleteFunc(p.Replies, func(r Reply) bool { return !event.Keeps(r.End) })
	case *Moved:
		p.moved(event, v)
	case TurnOver:
		streak := v.progress().Streak(event.Settings)
		p.trim(event.Settings, &streak, true)
	}
}

func (p *Progress) offer(agent string, time int64, v *View) {
	e := v.offerFrom(p, NoProgress)
	e.Agent, e.Time, e.Progress = agent, time, v.progress()
}

func (p *Progress) moved(moved *Moved, v *View) {
	replies := recent.Extract(&moved.From.Progress.Replies, func(r *Reply) bool { return moved.Belongs(r.Span) })
	replies = slices.DeleteFunc(replies, func(r Reply) bool { return moved.SkipsReply(&r) })
	for i := range replies {
		p.addReply(&replies[i])
	}
	if len(replies) > 0 {
		p.offer("", replies[len(replies)-1].End, v)
	}
}

func (p *Progress) review(since int64, v *View, judge func()) {
	if last := len(p.Replies) - 1; last >= 0 && p.Replies[last].End >= since {
		p.offer(v.LastAgent(), p.Replies[last].End, v)
		judge()
	}
}

func (p *Progress) judged(e *Evidence, settings *Config, loopHeld bool) {
	p.trim(settings, e.streakUnder(settings), false)
	if loopHeld {
		// The breaker has ended the streak.
		p.From = max(p.From, e.Time)
	}
}

func (p *Progress) addReply(reply *Reply) {
	if reply.End <= p.Since {
		return
	}
	if reply.Text != nil {
		p.unwrap(reply)
	}
	at := recent.Place(p.Replies, reply.Start, func(r *Reply) int64 { return r.Start })
	if at > 0 {
		// A streamed reply may end after the calls that it asked for.
		if r := &p.Replies[at-1]; r.Implied && r.Start == reply.Start && r.Span.Trace == reply.Span.Trace {
			known := *reply
			known.Run, known.Calls = r.Run, slices.Concat(r.Calls, reply.Calls)
			*r = known
			return
		}
	}
	p.Replies = slices.Insert(p.Replies, at, *reply)
}

// unwrap takes the last reply's words out of a reply's input. An input that wraps a repeated reply is
// itself a repeat, and is left to that stricter test.
func (p *Progress) unwrap(reply *Reply) {
	text := reply.Text
	reply.Wrapping = 0
	if text.InputSum != 0 && p.LastSaid != 0 {
		reply.Wrapping = genai.Mark(text.InputSum - p.LastSaid)
	}
	p.LastSaid = text.SaidSum
	if earlier := (past{Marks: p.Marks, Replies: p.Replies, Until: reply.Start}); earlier.knows(text.Said) {
		p.LastSaid = 0
	}
}

// addCall takes a call, or moves it if it was taken for another reply's before.
func (p *Progress) addCall(call *Call) {
	p.removeCall(call.Span, call.Quote)
	made := ReplyCall{
		Span: call.Span.Span, Quote: call.Quote, Tool: call.Tool, Failed: call.Failed, Says: call.Says,
		Likeness: call.likeness().under(cmp.Or(call.Task, p.Task)),
	}
	if call.Quote == 0 {
		made.End = call.End
	}
	switch r := p.replyOf(call); {
	case r == nil:
		implied := Reply{Span: call.Span, Start: call.Reply, End: call.ReplyEnd, Run: call.Run, Calls: []ReplyCall{made}, Implied: true}
		if call.ReplyGuessed {
			implied.Start, implied.End = call.Start, call.Start
		}
		p.addReply(&implied)
	case len(r.Calls) < maxReplyCalls:
		r.Run, r.Calls = call.Run, append(r.Calls, made)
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

// removeCall takes back a call, if it is still kept whole.
func (p *Progress) removeCall(span SpanRef, quote uint8) {
	for i := len(p.Replies) - 1; i >= 0; i-- {
		r := &p.Replies[i]
		at := slices.IndexFunc(r.Calls, func(d ReplyCall) bool { return d.Span == span.Span && d.Quote == quote })
		if at < 0 {
			continue
		}
		r.Calls = slices.Delete(r.Calls, at, at+1)
		if r.Implied && len(r.Calls) == 0 {
			p.Replies = slices.Delete(p.Replies, i, i+1)
		}
		return
	}
}

var (
	replyBytes, replyCallBytes, textBytes = compact.SizeOf[Reply](), compact.SizeOf[ReplyCall](), compact.SizeOf[Text]()
	markBytes, sketchBytes                = compact.SizeOf[genai.Mark](), compact.SizeOf[genai.Sketch]()
)

func (p *Progress) bytes() int {
	bytes := cap(p.Replies)*replyBytes + cap(p.Marks)*markBytes + cap(p.Texts)*sketchBytes
	for i := range p.Replies {
		bytes += cap(p.Replies[i].Calls) * replyCallBytes
		if p.Replies[i].Text != nil {
			bytes += textBytes
		}
	}
	return bytes
}

// progress returns what all collectors remember of the replies, for reading only.
func (m *Memories) progress() *Progress {
	if !slices.ContainsFunc(m.Others, func(o *Memory) bool { return o.Progress.Since != 0 || len(o.Progress.Replies) > 0 }) {
		return &m.Own.Progress
	}
	all := &Progress{}
	all.join(&m.Own.Progress)
	for _, other := range m.Others {
		all.join(&other.Progress)
	}
	slices.SortStableFunc(all.Replies, func(a, b Reply) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

func (p *Progress) join(o *Progress) {
	p.Replies = append(p.Replies, o.Replies...)
	p.Marks = append(p.Marks, o.Marks...)
	p.Texts = append(p.Texts, o.Texts...)
	p.From = max(p.From, o.From)
	if o.Since > p.Since {
		p.Since, p.Idle, p.IdleCost = o.Since, o.Idle, o.IdleCost
	}
}

// trim keeps whole only the replies that can still matter: those of the streak and of repeats just before it,
// and a few of the newest trace unless its turn has ended in this session.
func (p *Progress) trim(c *Config, streak *Streak, turnEnded bool) {
	if len(p.Replies) == 0 {
		return
	}
	p.noteRepeats(&c.NoProgress, streak)
	newest := p.Replies[len(p.Replies)-1].Span.Trace
	n := 0
	for ; n < len(p.Replies); n++ {
		r, left := &p.Replies[n], len(p.Replies)-n
		// Calls may still come for the replies that are about as new as the one that broke the streak.
		over := r.End <= streak.After || turnEnded && r.Start <= streak.After
		mayCount := p.RepeatsFrom != 0 && r.Start >= p.RepeatsFrom
		mayMove := !turnEnded && left <= movableReplies && r.Span.Trace == newest
		if left <= max(leastReplies, c.NoProgress.unseenWindow().size+2) && (!over || mayCount || mayMove) {
			break
		}
		if over || r.Start <= streak.IdleAfter {
			p.Idle, p.IdleCost = 0, 0
		} else if r.End > p.Since {
			p.Idle, p.IdleCost = p.Idle+1, p.IdleCost+r.Cost
		}
		p.fold(r, c)
	}
	p.Replies = slices.Delete(p.Replies, 0, n)
	if len(p.Replies) == 0 {
		p.Replies = nil
	}
}

// noteRepeats remembers where the latest repeats lie, until too many new replies have followed for them to count.
func (p *Progress) noteRepeats(c *NoProgressConfig, streak *Streak) {
	if streak.RepeatsFrom != 0 {
		p.RepeatsFrom, p.RepeatsUntil = streak.RepeatsFrom, streak.Counted[0].Start
	}
	followed := len(p.Replies) - recent.Place(p.Replies, p.RepeatsUntil, func(r *Reply) int64 { return r.Start })
	// The newest may yet turn out to be a repeat.
	if followed > c.unseenWindow().spare()+1 {
		p.RepeatsFrom, p.RepeatsUntil = 0, 0
	}
}

// fold keeps of a reply only what a repeat would be known by.
func (p *Progress) fold(r *Reply, c *Config) {
	// The words of a reply to something new are not worth their room.
	if r.Text != nil && (&past{Marks: p.Marks}).knowsInput(r) {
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
	for i := range r.Calls {
		if d := &r.Calls[i]; !each(d.Same, d.Near, d.Result) {
			return
		}
	}
	if each(r.Heard.Masked, r.Heard.Digitless, r.Target, r.Wrapping) && r.Text != nil && each(r.Text.Said, r.Text.CutAt) {
		each(r.Text.Inputs[:]...)
	}
}

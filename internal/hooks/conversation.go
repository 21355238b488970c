package hooks

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/provider"
)

// Caller is who makes a request.
type Caller struct {
	// Key stands for the API key. No conversation goes on under another.
	Key string
	// Session is the one that the request names, if it does. NewSession is for one that names none and continues none.
	Session, NewSession string
}

// Place is where a request stands in its conversation. It holds none of its words.
type Place struct {
	Session string
	// Guessed is set if nobody named the session.
	Guessed bool
	// SameAs is what the app's own spans have since called it. Later steps go there, where its tool calls are.
	SameAs string
	// InRun is set if the request answers tool calls. Began is when its run did.
	InRun bool
	Began time.Time
	// Pending is the start of the call that the request continues, if that is still running in the background.
	Pending time.Time

	run   key
	start time.Time
	said  key
	// caller is what ids are kept under. The other marks are whole, or zero.
	caller, history, earlierHistory, conversation key
}

// RunIDs returns a trace and a span for the run, other than those of its steps.
func (p *Place) RunIDs() (pcommon.TraceID, pcommon.SpanID) {
	run := p.run.with("calls")
	return traceID(run), spanID(run)
}

// Follow finds the call that a request continues, and returns as an event what its history adds to that.
func (r *Reader) Follow(from Caller, h *provider.History) (*Event, Place) {
	now := r.now()
	p := Place{Session: from.Session, Began: now, start: now, said: key(h.Said), caller: keyOf(from.Key)}
	if h.Whole != 0 {
		p.history = p.caller.with(from.Session, h.Whole.String())
	}
	if h.Stays {
		p.conversation = p.caller.with(h.Earlier)
	}
	earlier := r.earlierAnswer(&p, h)
	switch {
	case from.Session != "":
	case earlier != nil:
		p.Session, p.Guessed, p.SameAs = earlier.session, earlier.guessed, earlier.sameAs
	default:
		p.Session, p.Guessed = from.NewSession, true
	}
	if earlier == nil {
		earlier = r.presumedAnswer(p.Session, h, now)
	}
	if earlier.pending {
		p.Pending = earlier.start
	}

	e := &Event{Asks: true, Session: cmp.Or(p.SameAs, p.Session), guessed: p.Guessed && p.SameAs == ""}
	if p.Session != "" {
		e.step = stepAfter(earlier, h, now)
	}
	p.InRun = len(e.step.calls) > 0
	e.run, p.run = earlier.run, key(rand.Uint64())
	if p.InRun {
		p.run, p.Began = earlier.run, earlier.began
	}
	if p.InRun && !slices.ContainsFunc(h.News, isResult) {
		// The results came as prose, and are no new prompt.
		p.said = 0
	}
	return e, p
}

func (r *Reader) earlierAnswer(p *Place, h *provider.History) *answer {
	said := func() key { return saidIn(h.Reply) }
	id := h.Earlier
	for i := 0; id == "" && i < len(h.Reply); i++ {
		if h.Reply[i].Kind == provider.CallPart && looksIssued(h.Reply[i].ID()) {
			id = h.Reply[i].ID()
		}
	}
	if id != "" {
		// Whoever has the id had the reply, so it may be continued more than once.
		if found := r.answers.take(p.caller.with(id), 0, said); found != nil {
			return found
		}
	}
	if h.BeforeReply == 0 {
		return nil
	}
	p.earlierHistory = p.caller.with(p.Session, h.BeforeReply.String())
	return r.answers.take(p.earlierHistory, p.history, said)
}

// presumedAnswer stands in for a reply that was not seen. It is dated from the run's request before.
func (r *Reader) presumedAnswer(session string, h *provider.History, now time.Time) *answer {
	run := keyOf(session, h.Prompt.String(), strconv.Itoa(h.Prompts))
	presumed := &answer{run: run, began: now, start: now.Add(-time.Millisecond), end: now, heard: key(h.Heard)}
	if h.Replies == 0 {
		return presumed
	}
	before, known := r.notes.swap(run, note{end: now})
	if known {
		presumed.start = before.end
	}
	return presumed
}

// Replied takes the model's reply to a request that has been followed.
func (r *Reader) Replied(p *Place, reply *provider.Reply) {
	a := &answer{
		session: p.Session, guessed: p.Guessed, sameAs: p.SameAs, run: p.run, began: p.Began, start: p.start, end: r.now(), heard: p.said,
		said: saying(reply.Text.String()), pending: reply.Background && reply.Usage == "",
	}
	marks := []key{p.history, p.conversation}
	if reply.Kept {
		marks = append(marks, p.caller.with(reply.ID))
	}
	for i := range reply.Calls {
		asked := &reply.Calls[i]
		c := call{tool: asked.Name, arguments: asked.Arguments.String()}
		c.undoClaudeCode()
		a.calls = append(a.calls, askedCall{asked.ID, asked.Name, `{"digest":"` + provider.Digest(keyOf(c.arguments)).String() + `"}`})
		a.said = a.said.with(asked.Name)
	}
	if at := slices.IndexFunc(a.calls, func(c askedCall) bool { return looksIssued(c.id) }); at >= 0 {
		marks = append(marks, p.caller.with(a.calls[at].id))
	}
	r.answers.settle(p.earlierHistory, p.history)
	r.answers.add(a, slices.DeleteFunc(marks, func(k key) bool { return k == 0 }))
}

// looksIssued is false for ids that a provider counts out anew in each conversation, such as call_0 or functions.search:0.
func looksIssued(id string) bool {
	const shortest = 16
	return len(id) >= shortest && !strings.ContainsAny(id, ".:")
}

func saying(text string) key {
	const enough = 256
	text = strings.TrimSpace(text)
	return keyOf(text[:min(len(text), enough)])
}

func saidIn(reply []provider.Part) key {
	var text string
	var tools []string
	for i := range reply {
		if reply[i].Kind == provider.CallPart {
			tools = append(tools, reply[i].Name())
		} else {
			text = cmp.Or(text, reply[i].Text())
		}
	}
	return saying(text).with(tools...)
}

// Warned reports whether a warning has reached the session's model.
func (r *Reader) Warned(warningID string) bool {
	_, told := r.notes.get(keyOf("warned", warningID))
	return told
}

// NoteWarned says that it has.
func (r *Reader) NoteWarned(warningID string) { r.notes.put(keyOf("warned", warningID), note{}) }

package runguardproxyreceiver

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/otel-runguard/runguard/internal/hooks"
	"github.com/otel-runguard/runguard/internal/provider"
)

// guardedHeader marks a call that one of RunGuard's clients guards and counts.
const guardedHeader = "X-Runguard-Guarded"

// call is one request on its way through. It keeps no part of the request's body, which may be far larger than all else.
type call struct {
	*proxy
	upstream *upstream
	path     string
	route    provider.Route
	from     *caller
	place    hooks.Place
	// work is nil for a WebSocket, which no shutdown waits for.
	work   *sync.WaitGroup
	gap    gap
	passed bool

	// body is nil unless the request's has been taken in.
	body *requestBody
	// watched is set if the reply is to be read and told of.
	watched    bool
	sent       input
	hidesUsage bool
	warningID  string
	// hold is the id under which the gate may hold money for the call.
	hold string

	start, firstEvent, end time.Time
	status                 int
	reply                  provider.Reply
	// failure is the span's error.type.
	failure string
}

func (p *proxy) serve(w http.ResponseWriter, r *http.Request) {
	to := addressOf(r)
	r.Header["Authorization"] = to.authorization
	c := &call{proxy: p, upstream: p.upstreams[to.upstream], path: to.path, route: to.route}
	if c.upstream == nil || leavesBase(to.path) {
		p.noSuchUpstream().write(w, to.route.API)
		return
	}
	if !isWebSocket(r) {
		c.work = p.calls.begin()
		defer c.work.Done()
	}
	if r.Header.Get(guardedHeader) != "" {
		p.meter.addCalls(leftToClient, 1)
		c.forward(w, r)
		return
	}

	defer func() { c.body.free() }()
	defer c.release()
	var refusal *answer
	c.safely(func() { refusal = c.prepare(r, to) })
	if refusal != nil {
		p.meter.addCalls(refused, 1)
		refusal.write(w, c.route.API)
		return
	}
	p.meter.addCalls(passed, 1)
	if c.gap != "" {
		p.meter.addUnguarded(c.gap, 1)
	}
	c.passed = true
	// The caller has hung up, if the call has not ended by then.
	defer c.finish(cancelled)
	c.start = p.now()
	c.forward(w, r)
}

// prepare reads the request and asks the gate. It returns nil if the call may go on.
func (c *call) prepare(r *http.Request, to *address) *answer {
	c.from = readCaller(r, to)
	request := c.readRequest(r)
	news := c.follow(&request.History)
	if c.route.Fetches != "" {
		// A stored reply has been paid for, so to refuse it would save nothing.
		c.watched = !c.place.Pending.IsZero()
		return nil
	}
	warning, refusal := c.ask(r.Context(), request, news)
	if refusal != nil || c.route.API == nil {
		return refusal
	}
	if warning != nil && !c.conversations.Warned(warning.ID) && request.AddNote(warning.Message) {
		c.warningID = warning.ID
	}
	c.hidesUsage = request.AskForUsage()
	if request.Edited() {
		c.body.replace(request.Body())
	}
	c.route, c.sent, c.watched = request.Route, inputOf(request), true
	return nil
}

// readRequest returns one that has only its route if the body cannot be read.
func (c *call) readRequest(r *http.Request) *provider.Request {
	unread := &provider.Request{Route: c.route, History: provider.History{Earlier: c.route.Fetches}}
	switch {
	case isWebSocket(r):
		c.miss(webSocket)
		return unread
	case c.route.Free || c.route.Fetches != "":
		return unread
	case c.route.API == nil:
		c.miss(unknownPath)
		return unread
	}
	c.body = &requestBody{buffers: c.buffers}
	text, why := c.body.read(r)
	request, understood := provider.ReadRequest(c.route, text)
	if !understood {
		c.miss(cmp.Or(why, unreadRequest))
		return unread
	}
	return request
}

// follow finds the call's session, and returns what the gate does not know yet.
func (c *call) follow(history *provider.History) ptrace.Traces {
	news := ptrace.NewTraces()
	if c.route.API != nil {
		from := hooks.Caller{Key: c.from.get(apiKeyMember) + "/" + c.from.get(userMember), NewSession: uuid.NewString()}
		if len(c.from.sessions) > 0 {
			from.Session = c.from.sessions[0]
		}
		var event *hooks.Event
		event, c.place = c.conversations.Follow(from, history)
		news = event.Spans()
	} else {
		news.ResourceSpans().AppendEmpty()
	}
	resource := news.ResourceSpans().At(0)
	c.describeCaller(resource.Resource())
	if c.gap != "" {
		c.describeUnread(resource)
	}
	return news
}

// finish ends a call, unless it has ended. It comes before the caller has the reply's end, and so before its next request.
func (c *call) finish(failure string) {
	if !c.watched || !c.end.IsZero() {
		return
	}
	c.end = c.now()
	switch {
	case c.reply.Failed:
		c.failure = providerError
	// A caller may hang up as soon as the reply is whole, and go on with it.
	case failure != cancelled || c.reply.FinishReason == "":
		c.failure = failure
	}
	c.safely(func() {
		if c.route.Fetches != "" && c.reply.Usage == "" {
			return
		}
		if !c.route.Auxiliary && (c.failure == "" || c.reply.Background) {
			c.conversations.Replied(&c.place, &c.reply)
		}
		if c.warningID != "" && c.failure == "" {
			c.conversations.NoteWarned(c.warningID)
		}
		c.tell()
	})
}

// miss notes the first thing that could not be done for the call. It is counted once the call has passed.
func (c *call) miss(why gap) {
	if c.gap == "" && c.passed {
		c.meter.addUnguarded(why, 1)
	}
	c.gap = cmp.Or(c.gap, why)
}

// safely keeps a fault of ours from costing the call. It reports whether the work was done.
func (c *call) safely(work func()) bool {
	done := c.survive(work)
	if !done {
		c.miss(panicked)
	}
	return done
}

func (p *proxy) survive(work func()) (done bool) {
	defer func() {
		if fault := recover(); fault != nil {
			// The fault's own text might quote the call.
			p.logger.Error("RunGuard's proxy failed on a call, which went on unguarded", zap.String("fault", fmt.Sprintf("%T", fault)), zap.Stack("stack"))
		}
	}()
	work()
	return true
}

func isWebSocket(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

package blindspot

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

const (
	// maxServices is how many are told apart. Later ones share OtherServices.
	maxServices = 500
	// OtherServices stands for the services that there was no room for.
	OtherServices = "_other"

	// period is how long a live Book remembers a span at least, and half of how long at most.
	period = int64(time.Hour)
	// settleAfter outlasts the export delay of a session's other spans. A counter cannot be taken back, so it waits as long.
	settleAfter = int64(30 * time.Second)

	// Spans are late by lateAfter, and a blind spot once they have kept coming for lateFor. A queue that drains after an outage is none.
	lateAfter = int64(time.Hour)
	lateFor   = int64(10 * time.Minute)
)

// Meter is told what a Book finds, with no lock held.
type Meter interface {
	// Blind counts spans that lack something. It is fixable unless their instrumentation cannot record that.
	Blind(service, missing string, fixable bool, spans int64)
	// Unjudged counts the spend of sessions in which a loop would go unseen.
	Unjudged(service string, cost pricing.Nanos)
	// SpentAfterOpening counts the spend on calls that an open breaker should have stopped.
	SpentAfterOpening(service string, cost pricing.Nanos)
}

// NoMeter is a Meter that keeps nothing.
type NoMeter struct{}

// Blind does nothing.
func (NoMeter) Blind(string, string, bool, int64) {}

// Unjudged does nothing.
func (NoMeter) Unjudged(string, pricing.Nanos) {}

// SpentAfterOpening does nothing.
func (NoMeter) SpentAfterOpening(string, pricing.Nanos) {}

// Options says where a Book is used.
type Options struct {
	// Replay keeps everything to the end, and takes no span for late.
	Replay bool
	// Shared is set if other collectors may get part of a session.
	Shared bool
	Meter  Meter
}

// Book keeps what the spans of all services lack. It is safe for concurrent use. Times are Unix nanoseconds.
type Book struct {
	options Options

	mu       sync.Mutex
	now      int64
	turnsAt  int64
	services map[string]*service
	latest   *service
	sessions sessions
	// unsettled is in the order of settlesAt.
	unsettled []*session
	// untold is for the meter, once the lock is free.
	untold []func(Meter)
}

// NewBook returns an empty Book.
func NewBook(options Options) *Book {
	return &Book{options: options, services: map[string]*service{}}
}

// Page is a Book while it is being written in.
type Page struct{ b *Book }

// Open holds the Book until the Page is closed.
func (b *Book) Open(now int64) Page {
	b.mu.Lock()
	b.now = now
	b.turn()
	return Page{b}
}

// Close settles the sessions that are due, and tells the meter.
func (p Page) Close() {
	b := p.b
	for len(b.unsettled) > recent.MapSize || len(b.unsettled) > 0 && b.unsettled[0].settlesAt <= b.now {
		b.settle(b.unsettled[0])
		b.unsettled[0], b.unsettled = nil, b.unsettled[1:]
	}
	untold := b.untold
	b.untold = nil
	b.mu.Unlock()
	for _, tell := range untold {
		tell(b.options.Meter)
	}
}

// Span is a GenAI span that has come for the first time.
type Span struct {
	*genai.Fact
	Service string
	// Trace and Session are hashes. Session is zero unless the span or its resource names one.
	Trace, Session uint64
	End            int64
	// Added is what the span added to the bill, which is nothing if another has told of the same call.
	Added pricing.Totals
}

// Span takes in a span.
func (p Page) Span(span *Span) {
	b := p.b
	in := b.service(span.Service)
	from, cost := in.source(span.Instrumentation), max(0, span.Added.Cost)
	counted, isModelCall := span.Added.ModelCalls+span.Added.ToolCalls > 0, span.Kind == genai.ModelCall && !span.Hooked
	in.current.spans++
	in.current.hooks += count(span.Hooked)
	in.current.modelCalls += count(isModelCall)
	in.current.cost = in.current.cost.Plus(cost)

	one := amount{1, cost}
	switch {
	case span.Truncated:
		b.found(&finding{from, truncated, one, true, false})
	case span.Unmetered && counted:
		b.found(&finding{from, unmetered, one, true, false})
	}
	switch {
	case span.Ahead:
		b.found(&finding{from, ahead, one, true, false})
	case b.keepsComingLate(in, span.End):
		b.found(&finding{from, late, one, true, false})
	}

	s := b.sessions.find(span.Trace, span.Session)
	s.cost = s.cost.Plus(cost)
	bare, blamed := s.add(span.Fact, counted), &s.tools
	if isModelCall {
		blamed, in.models = &s.models, from
	}
	if bare || *blamed == nil {
		*blamed = from
	}
	if s.settlesAt == 0 {
		s.settlesAt = b.now + settleAfter
		b.unsettled = append(b.unsettled, s)
	}
}

// Unread takes in a span that looks like a model or tool call, in a format that is not read.
func (p Page) Unread(service, instrumentation string) {
	in := p.b.service(service)
	in.current.spans++
	p.b.found(&finding{in.source(instrumentation), unread, amount{spans: 1}, true, false})
}

// WithoutSession takes in model calls whose trace has turned out to name no session.
func (p Page) WithoutSession(service string, calls int64) {
	in := p.b.service(service)
	in.current.spans++
	from := in.models
	if from == nil {
		from = in.source("")
	}
	p.b.found(&finding{from, noSession, amount{spans: calls}, true, false})
}

func (b *Book) keepsComingLate(in *service, end int64) bool {
	if b.options.Replay || b.now-end <= lateAfter {
		return false
	}
	if b.now-in.lateUntil > 2*period {
		in.lateSince = b.now
	}
	in.lateUntil = b.now
	return b.now-in.lateSince >= lateFor
}

// found adds a finding to its source.
func (b *Book) found(f *finding) {
	from := f.source
	from.current[f.cause].add(f)
	excused := !f.sure && (from.current[f.cause].shown || from.previous[f.cause].shown)
	if spans, c := f.spans, &causes[f.cause]; spans > 0 && !excused {
		b.untold = append(b.untold, func(m Meter) { m.Blind(from.service.name, c.missing, from.advice.canFix(c.missing), spans) })
	}
}

func (b *Book) settle(s *session) {
	s.settlesAt = 0
	in := b.complete(s)
	for f := range s.findings {
		b.found(&f)
		if f.amount != (amount{}) {
			soFar := &s.book().lacking[f.cause]
			*soFar = soFar.plus(f.amount)
		}
	}
	if cost := s.unjudgedCost(); cost > 0 {
		s.book().unjudged = s.cost
		in.current.unjudged = in.current.unjudged.Plus(cost)
		b.untold = append(b.untold, func(m Meter) { m.Unjudged(in.name, cost) })
	}
}

// complete gives a session what only its service knows, and returns the service.
func (b *Book) complete(s *session) *service {
	in := cmp.Or(s.models, s.tools).service
	seen := in.activity()
	s.serviceHasModelCalls = seen.modelCalls > 0
	s.hooked = s.hooked || b.options.Shared && seen.hooks > 0
	return in
}

func (b *Book) service(name string) *service {
	if b.latest != nil && b.latest.name == name {
		return b.latest
	}
	if b.services[name] == nil && len(b.services) >= maxServices {
		name = OtherServices
	}
	b.latest = b.services[name]
	if b.latest == nil {
		b.latest = &service{name: strings.Clone(name)}
		b.services[b.latest.name] = b.latest
	}
	return b.latest
}

// turn forgets what is more than one to two periods old, so that a spot goes away once it is mended.
func (b *Book) turn() {
	if b.options.Replay || b.now < b.turnsAt {
		return
	}
	for _, s := range b.unsettled {
		b.settle(s)
	}
	b.unsettled, b.latest = nil, nil
	for range 1 + count(b.now-b.turnsAt >= period) {
		b.sessions.age()
		for name, in := range b.services {
			if !in.turn() {
				delete(b.services, name)
			}
		}
	}
	b.turnsAt = b.now + period
}

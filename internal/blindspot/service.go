package blindspot

import (
	"strings"
	"unicode/utf8"

	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// maxSources is how many of a service's instrumentations are told apart. Later ones have no name.
const maxSources = 8

// service has its figures for this period and the one before, as its sources do.
type service struct {
	name              string
	current, previous activity
	sources           []*source
	// models is the source of its latest model call.
	models *source
	// lateSince and lateUntil are the arrivals of the first and the last of a series of late spans.
	lateSince, lateUntil int64
}

type activity struct {
	spans, modelCalls, hooks, asks int64
	cost, unjudged, afterOpening   pricing.Nanos
}

func (s *service) activity() activity {
	a, b := &s.current, &s.previous
	return activity{
		a.spans + b.spans, a.modelCalls + b.modelCalls, a.hooks + b.hooks, a.asks + b.asks,
		a.cost.Plus(b.cost), a.unjudged.Plus(b.unjudged), a.afterOpening.Plus(b.afterOpening),
	}
}

// turn starts a period, and reports whether anything is left.
func (s *service) turn() bool {
	s.previous, s.current = s.current, activity{}
	for _, from := range s.sources {
		from.previous, from.current = from.current, figures{}
	}
	return s.previous != activity{}
}

// source is one instrumentation in one service.
type source struct {
	service           *service
	scope             string
	advice            *advice
	current, previous figures
}

func (s *service) source(scope string) *source {
	for _, from := range s.sources {
		if from.scope == scope {
			return from
		}
	}
	if scope != "" && (len(s.sources) >= maxSources || len(scope) > names.MaxName || !utf8.ValidString(scope)) {
		return s.source("")
	}
	from := &source{service: s, scope: strings.Clone(scope), advice: adviceFor(scope)}
	s.sources = append(s.sources, from)
	return from
}

type amount struct {
	spans int64
	cost  pricing.Nanos
}

func (a amount) plus(o amount) amount { return amount{a.spans + o.spans, a.cost.Plus(o.cost)} }

// figures is what a source's spans lack, by cause.
type figures [causeCount]figure

type figure struct {
	// doubtful counts only unless shown is set. See cause.sureAt.
	sure, doubtful amount
	shown          bool
}

func (f *figure) add(found *finding) {
	f.shown = f.shown || found.shown
	if found.sure {
		f.sure = f.sure.plus(found.amount)
	} else {
		f.doubtful = f.doubtful.plus(found.amount)
	}
}

func (f figure) plus(o figure) figure {
	return figure{f.sure.plus(o.sure), f.doubtful.plus(o.doubtful), f.shown || o.shown}
}

func (f figure) lacking() amount {
	if f.shown {
		return f.sure
	}
	return f.sure.plus(f.doubtful)
}

package ledger

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/recent"
)

const (
	bytesPerToken = 4
	// assumedOutput is in tokens, for a model that has not answered yet.
	assumedOutput = 1000
	// maxPastCalls is how many of a session's or service's calls to a model are gone by, and for how long.
	maxPastCalls, pastCallLifetime = 8, int64(time.Hour)
)

// Plan is a call that is about to be made.
type Plan struct {
	// ID digests the id that the call's span will have.
	ID              uint64
	Provider, Model string
	Server          pricing.Server
	// InputBytes is the size of its text. MaxOutput is its cap in tokens, or zero.
	InputBytes, MaxOutput int64
	// MayShrink is set if the app may yet trim the input, which makes any estimate a guess.
	MayShrink bool
	// Session is the hash of its session's key.
	Session uint64
	Service string
}

// Forecast is what a planned call is expected to cost.
type Forecast struct {
	Plan
	// Likely is what is held for it. Only Least refuses it, so one odd call or a guessed price never does.
	Likely, Least pricing.Nanos
	// ownLeast is Least without the word of other sessions' calls.
	ownLeast pricing.Nanos
	// opens is set if its session had no recent call to the model.
	opens bool
}

// pastCall is one that said what it used.
type pastCall struct {
	at, bytes int64
	usage     pricing.Usage
	// cost is what it was charged, and listed what its tokens come to by its plan alone. A tier, a
	// search or an alias makes them differ.
	cost, listed pricing.Nanos
	guessed      bool
}

// Forecaster estimates calls from the earlier ones that it was asked about. It is safe for concurrent use.
type Forecaster struct {
	Pricer *pricing.Pricer

	mutex sync.Mutex
	// A list has the latest last, and is never changed. A service's has only the calls that opened a
	// session, since those are what it is used for: later ones find much more in the cache.
	sessions, services recent.Map[[]pastCall]
}

func (p *Plan) histories() (session, service uint64) {
	model := xxh3.HashString(p.Model)
	return p.Session ^ model, xxh3.HashStringSeed(p.Service, model)
}

// Forecast estimates a call.
func (f *Forecaster) Forecast(plan *Plan, now int64) Forecast {
	forecast := Forecast{Plan: *plan}
	session, service := plan.histories()
	f.mutex.Lock()
	past := pastCallsOf(&f.sessions, session, now)
	if len(past) == 0 {
		past, forecast.opens = pastCallsOf(&f.services, service, now), true
	}
	f.mutex.Unlock()

	var guessed bool
	forecast.ownLeast = math.MaxInt64
	if forecast.opens {
		guessed = f.bySize(&forecast, now)
		forecast.ownLeast = forecast.Least
	}
	if len(past) > 0 {
		guessed = f.byPast(&forecast, past, now)
	}
	if guessed || plan.MayShrink {
		forecast.Least = 0
	}
	forecast.ownLeast = min(forecast.ownLeast, forecast.Least)
	if len(past) == 1 {
		forecast.Least = forecast.ownLeast
	}
	return forecast
}

// exceeds reports whether the call is to be refused. A refusal teaches nothing, so if others' dear calls
// could refuse at a session's own budget, no new session of the service could start until they were forgotten.
func (f *Forecast) exceeds(in Pot, left pricing.Nanos) bool {
	return left <= 0 || f.ownLeast > left || in.Shared && f.Least > left
}

func pastCallsOf(histories *recent.Map[[]pastCall], key uint64, now int64) []pastCall {
	calls, _ := histories.Get(key)
	for len(calls) > 0 && now-calls[0].at > pastCallLifetime {
		calls = calls[1:]
	}
	return calls
}

func (f *Forecaster) bySize(forecast *Forecast, now int64) (guessed bool) {
	input := forecast.InputBytes / bytesPerToken
	least, source := f.list(&forecast.Plan, pricing.Usage{Input: input}, now)
	forecast.Least = least
	forecast.Likely, _ = f.list(&forecast.Plan, pricing.Usage{Input: input, Output: forecast.capped(assumedOutput)}, now)
	return source.Guessed()
}

// byPast takes each past call for a model of the planned one.
func (f *Forecaster) byPast(forecast *Forecast, past []pastCall, now int64) (guessed bool) {
	var longest int64
	for i := range past {
		longest = max(longest, past[i].usage.Input)
	}
	forecast.Likely, forecast.Least = 0, math.MaxInt64
	for i := range past {
		like := &past[i]
		usage := like.resized(&forecast.Plan, longest)
		warm := usage
		warm.CacheRead, warm.CacheWrite, warm.CacheWriteHour = usage.CacheRead+usage.CacheWrite, 0, 0
		if len(past) == 1 {
			// One reply says little of the next.
			warm.Output = 0
		}
		likely := f.costLike(like, &forecast.Plan, usage, now)
		least := likely
		if warm != usage {
			least = min(likely, f.costLike(like, &forecast.Plan, warm, now))
		}
		forecast.Likely += likely / pricing.Nanos(len(past))
		forecast.Least = min(forecast.Least, least)
		guessed = guessed || like.guessed
	}
	forecast.Least = min(forecast.Least, forecast.Likely)
	return guessed
}

// resized returns what the call would have used with the plan's text and cap. More text adds tokens and does not
// multiply them, since the call may have had images or a history that the provider keeps. No cache has more than longest.
func (c *pastCall) resized(plan *Plan, longest int64) pricing.Usage {
	input := c.usage.Input + (plan.InputBytes-c.bytes)/bytesPerToken
	if plan.InputBytes < c.bytes {
		input = int64(float64(c.usage.Input) * float64(plan.InputBytes) / float64(c.bytes))
	}
	share := func(part, of int64) int64 { return int64(float64(part) / float64(max(c.usage.Input, 1)) * float64(of)) }
	return pricing.Usage{
		Input: input, Output: plan.capped(c.usage.Output), CacheRead: share(c.usage.CacheRead, min(input, longest)),
		CacheWrite: share(c.usage.CacheWrite, input), CacheWriteHour: share(c.usage.CacheWriteHour, input),
	}
}

// costLike carries a past call's discount over in proportion, and what it paid extra no more than once.
func (f *Forecaster) costLike(like *pastCall, plan *Plan, usage pricing.Usage, now int64) pricing.Nanos {
	listed, _ := f.list(plan, usage, now)
	if like.listed == 0 || listed > like.listed && like.cost > like.listed {
		return like.cost + listed - like.listed
	}
	return like.cost.Times(float64(listed) / float64(like.listed))
}

func (f *Forecaster) list(plan *Plan, usage pricing.Usage, now int64) (pricing.Nanos, pricing.Source) {
	return f.Pricer.Cost(pricing.Call{Provider: plan.Provider, Model: plan.Model, Server: plan.Server, Usage: usage, At: now})
}

func (p *Plan) capped(output int64) int64 {
	if p.MaxOutput > 0 {
		return min(output, p.MaxOutput)
	}
	return output
}

// Learn takes in what a call turned out to use and cost.
func (f *Forecaster) Learn(forecast *Forecast, usage pricing.Usage, cost pricing.Nanos, source pricing.Source, now int64) {
	call := pastCall{at: now, bytes: forecast.InputBytes, usage: usage, cost: cost, guessed: source.Guessed()}
	call.listed, _ = f.list(&forecast.Plan, usage, now)
	session, service := forecast.histories()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	addCall(&f.sessions, session, &call)
	if forecast.opens {
		addCall(&f.services, service, &call)
	}
}

func addCall(histories *recent.Map[[]pastCall], key uint64, call *pastCall) {
	calls := pastCallsOf(histories, key, call.at)
	histories.Put(key, slices.Concat(calls[max(0, len(calls)+1-maxPastCalls):], []pastCall{*call}))
}

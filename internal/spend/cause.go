package spend

import (
	"fmt"
	"strconv"
)

// About what providers charge for a token, against one of fresh input. These only rank the causes.
const outputWeight, cachedWeight = 5, 0.1

// figures is a window's.
type figures struct {
	Hourly
	// models has the whole days that the window touches, since hours are not kept by model.
	models sums[string]
}

func (t *Timeline) figures(p Pattern, last Hour, withSurges bool) *figures {
	f, first := &figures{models: sums[string]{}}, max(last-p.hours()+1, t.start)
	readRecent(t.history, t.Service, first.Day(), last.Day(), func(day *Recent) {
		for i := range day.Hours {
			if h := &day.Hours[i]; h.Hour >= first && h.Hour <= last && (withSurges || !t.unusual[h.Hour-t.start]) {
				f.add(h)
			}
		}
	})
	for day := first.Day(); day <= last.Day(); day++ {
		t.history.Read(ID{t.Service, day}, func(r *Record) {
			for _, line := range Lines(r, nil) {
				f.models.add(line.Model, &line.Totals)
			}
		})
	}
	return f
}

func (f *figures) calls() float64 { return float64(max(f.ModelCalls, 1)) }

func (f *figures) perCall(tokens int64) float64 { return float64(max(tokens, 0)) / f.calls() }

// size is what a call would cost without a cache, in tokens of fresh input.
func (f *figures) size() float64 {
	return f.perCall(f.InputTokens) + outputWeight*f.perCall(f.OutputTokens)
}

// paidShare is the part of size that the cache leaves to be paid.
func (f *figures) paidShare() float64 {
	return 1 - (1-cachedWeight)*f.perCall(f.CachedTokens)/max(f.size(), 1)
}

// volume is what the calls would cost at one price for all models. Where no span gives tokens, it counts calls.
func (f *figures) volume() float64 { return f.calls() * max(f.size(), 1) * f.paidShare() }

func (f *figures) cachedPercent() float64 {
	return 100 * float64(f.CachedTokens) / float64(max(f.InputTokens, 1))
}

// growth is 1 where either figure is not known.
func growth(now, usual float64) float64 {
	if now <= 0 || usual <= 0 {
		return 1
	}
	return now / usual
}

// cause splits the rise in cost into five factors, whose product it is, and names the largest.
func cause(now, usual *figures) string {
	if usual.Cost <= 0 {
		return "calls that cost money" + risenModel(now, usual)
	}
	sessions := growth(float64(max(now.Sessions, 1)), float64(max(usual.Sessions, 1)))
	calls := growth(now.calls(), usual.calls()) / sessions
	size, cache := growth(now.size(), usual.size()), growth(now.paidShare(), usual.paidShare())
	price := growth(now.Cost.USD(), usual.Cost.USD()) / (sessions * calls * size * cache)
	switch max(sessions, calls, size, cache, price) {
	case sessions:
		return times(sessions) + " as many sessions"
	case calls:
		return times(calls) + " as many calls in a session"
	case size:
		return risenTokens(now, usual)
	case cache:
		return fmt.Sprintf("%.0f%% of the input was cached, down from %.0f%%", now.cachedPercent(), usual.cachedPercent())
	}
	return "calls of the same size cost " + times(price) + " as much" + risenModel(now, usual)
}

func risenTokens(now, usual *figures) string {
	kind, is, was := "input", now.perCall(now.InputTokens), usual.perCall(usual.InputTokens)
	if output, before := now.perCall(now.OutputTokens), usual.perCall(usual.OutputTokens); outputWeight*(output-before) > is-was {
		kind, is, was = "output", output, before
	}
	return times(is/max(was, 1)) + " as many " + kind + " tokens in a call"
}

// risenModel names the model that has cost most beyond what its calls would at the usual price.
func risenModel(now, usual *figures) string {
	var model string
	var most float64
	for _, share := range ranked(now.models) {
		own := figures{Hourly: Hourly{Totals: share.Totals}}
		if beyond := share.Cost.USD() - own.volume()*usual.Cost.USD()/usual.volume(); beyond > most {
			model, most = share.Name, beyond
		}
	}
	if model == "" || model == Other {
		return ""
	}
	return fmt.Sprintf(", led by model %q", model)
}

func times(factor float64) string {
	if factor < 9.95 {
		return strconv.FormatFloat(factor, 'g', 2, 64) + " times"
	}
	return strconv.FormatFloat(factor, 'f', 0, 64) + " times"
}

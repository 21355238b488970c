package api

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/query"
)

const lowMessage = genai.WarningOpening + "The money for this task is nearly gone. Finish now: give your answer with what you have, and say what is still missing."

// estimateView is what a call that does not fit was held against.
type estimateView struct {
	EstimateUSD float64 `json:"estimate_usd"`
	LeftUSD     float64 `json:"left_usd"`
}

// readCall returns the call that a request is about to make, or nil. A number that cannot be read counts as not given.
func readCall(parameters url.Values) *query.Call {
	id := parameters.Get("call")
	if id == "" {
		return nil
	}
	name := func(key string) string { return names.Clean(parameters.Get(key), names.MaxName) }
	count := func(key string) int64 {
		n, _ := strconv.ParseInt(parameters.Get(key), 10, 32)
		return max(n, 0)
	}
	var call query.Call
	call.ID, call.Provider, call.Model = uint64(genai.DigestCallID(id)), name("provider"), name("model")
	call.Server = pricing.Server{Address: name("server_address"), Port: int(count("server_port"))}
	call.InputBytes, call.MaxOutput = count("input_bytes"), count("max_output_tokens")
	call.MayShrink, _ = strconv.ParseBool(parameters.Get("may_shrink"))
	if usd, err := strconv.ParseFloat(parameters.Get("budget_usd"), 64); err == nil && detect.CheckUSD("", usd) == nil {
		call.Budget = pricing.FromUSD(usd)
	}
	return &call
}

func (g Gate) admit(q query.Query, call *query.Call) *verdict {
	answer, trips := g.Guard.Admit(q, call)
	if len(trips) > 0 {
		g.Report(trips)
	}
	g.Answered(answer.Decision)
	return verdictOn(&answer, g.Guard.Now)
}

// verdictOn adds to the session's verdict what only this request is told.
func verdictOn(a *query.Answer, now func() time.Time) *verdict {
	v := newVerdict(a.Decision, &a.Session)
	if a.Short == nil {
		// A loop's warning comes first, and the model is still told of the money after it.
		if a.Low != 0 && v.Warning == nil {
			v.Warning = &warningView{fmt.Sprintf("%016x", a.Low), string(detect.Budget), "nearly_spent", lowMessage}
		}
		return v
	}
	finding := a.Short.Finding()
	v.Detector, v.Pattern, v.Reason = string(finding.Detector), finding.Pattern, finding.Reason
	v.Call, v.Warning, v.Cooldown = &estimateView{a.Short.Estimate.USD(), a.Short.Left.USD()}, nil, nil
	if period := a.Short.Period; a.Decision == query.Wait {
		v.RetryAfter, v.Cooldown = a.Short.Pause.Milliseconds(), new(math.Ceil(a.Short.Pause.Seconds()))
	} else if period != nil {
		v.Budget, v.Cooldown = newSpentView(period), new(time.Unix(0, period.End).Sub(now()).Seconds())
	}
	if a.Decision == query.Refuse {
		v.Error = v.refusal()
	}
	return v
}

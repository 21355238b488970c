package guard

import (
	"cmp"
	"fmt"

	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
)

// judge runs the rules on the evidence that a session's detectors have offered.
func (b *batch) judge(s *heldSession, from cause) {
	if len(b.news.Evidence) == 0 {
		return
	}
	terms := b.terms(s.Session)
	defer func() { b.news.Judged(terms.Settings, s.Breaker().HoldsLoop(terms)) }()
	for i := range b.news.Evidence {
		e := &b.news.Evidence[i]
		if b.g.options.Synced && !e.Corrects {
			b.noteSource(&s.entry.Value.Peers, from, e.Earliest())
		}
		switch rule := detect.RuleOf(e.Detector); {
		case e.Corrects:
			b.judgeAgainBy(rule, s, e, terms)
		case rule != nil:
			b.judgeBy(rule, s, e, terms, from)
		}
	}
}

// judgeAgainBy lifts the rule's last trip unless its evidence, as it is now known, still gives it.
func (b *batch) judgeAgainBy(rule *detect.Rule, s *heldSession, e *detect.Evidence, terms breaker.Terms) {
	latest := *s.Breaker().Latest(rule.Detector)
	if now := rule.Judge(terms.Settings, e); now == nil || now.Guess && !latest.Finding.Guess {
		b.noteLifted(s, s.Lift(func(r *breaker.Report) bool { return r.Finding.Detector == rule.Detector && r.At == latest.At }))
	}
}

func (b *batch) judgeBy(rule *detect.Rule, s *heldSession, e *detect.Evidence, terms breaker.Terms, from cause) {
	record, action := s.Breaker(), rule.Action(terms.Settings)
	if record.Ignores(rule.Detector, action, terms) {
		return
	}
	if rule.Yields && record.HoldsLoop(terms) {
		if len(s.Lift(func(r *breaker.Report) bool { return r.Finding.Detector == rule.Detector && r.Action == detect.Warn })) > 0 {
			b.warningEnded(s, rule.Detector, true)
		}
		return
	}
	if rule.Detector == detect.Budget {
		e.Spend, e.SpendReported = s.Spend(), record.SpendReported(action)
		if e.Spend >= terms.Settings.Budget.Limit() {
			e.SpendGuessed = s.SpendGuessed()
		}
	}
	e.GuessesHeld = record.Ignores(rule.Detector, detect.Alert, terms)
	finding := rule.Judge(terms.Settings, e)
	if finding == nil {
		if warning := record.Warning(rule.Detector); warning != nil && (rule.GoesOn == nil || !rule.GoesOn(terms.Settings, e, &warning.Finding)) {
			b.noteLifted(s, s.Lift(func(r *breaker.Report) bool { return r.Finding.Detector == rule.Detector && r.Action == detect.Warn }))
		}
		return
	}
	outcome := record.Weigh(finding, action, terms)
	trip := Trip{Finding: *finding, Action: outcome.Trips, Session: s.ID, SessionCost: s.Spend(), SessionService: s.Service()}
	if b.g.options.Synced && outcome.Trips != "" {
		trip.Claim = fmt.Sprintf("%016x/%s/%s/%s", s.ID.Hash, finding.Detector, trip.Action, generation(record, finding))
	}
	for _, report := range outcome.Keep {
		s.OwnBreaker().Add(report)
		s.entry.Value.Peers.Urgent = true
	}
	if outcome.Unheeded {
		b.warningEnded(s, rule.Detector, true)
	}
	if outcome.Trips != "" {
		trip.Breaker = s.Status(terms).State
		b.emit(trip, s.Service(), from, &s.entry.Value.Peers)
	}
}

// generation tells a trip from the session's earlier ones in terms that all collectors agree on.
func generation(record *breaker.Record, finding *detect.Finding) string {
	reset := cmp.Or(record, &breaker.Record{}).ResetAt
	if finding.Detector == detect.Budget {
		return fmt.Sprintf("%d/%g", reset, finding.Threshold)
	}
	return fmt.Sprintf("%d/%d", reset, cmp.Or(record.Latest(finding.Detector), &breaker.Report{}).At)
}

package report

import (
	"github.com/otel-runguard/runguard/internal/breaker"
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/replay"
)

// Every page words the gate's answer with what is here.

func stateCell(s *query.Standing) cell {
	state := badge{string(s.State()), string(s.State())}
	switch {
	case s.Decision == query.WouldRefuse || s.Short != nil && s.Mode == policy.Observe:
		return cell{Badges: []badge{stopBadge(s), {"", "not enforced"}}}
	case s.Decision == query.Refuse || s.Short != nil:
		state = stopBadge(s)
	case s.Breaker.Exempt:
		state = badge{"", "exempt"}
	case s.Breaker.Warning != nil:
		state = badge{string(detect.Warn), "warned"}
	case s.Breaker.State == breaker.HalfOpen:
		state.Text = "half-open"
	}
	return cell{Badges: []badge{state}}
}

func stopBadge(s *query.Standing) badge {
	if s.Short != nil {
		return badge{string(detect.Block), "stopped short"}
	}
	return badge{string(breaker.Open), string(breaker.Open)}
}

// verdict says what the gate does with the session's requests.
func (l Live) verdict(s *query.Standing) cell {
	c := stateCell(s)
	switch {
	case s.Decision == query.WouldRefuse:
		c.Text = "The gate allows this session, because the mode is observe. It would refuse it " + l.until(s) + "."
	case s.Decision == query.Refuse:
		c.Text = "The gate refuses this session " + l.until(s) + "."
	case s.Short != nil && s.Mode == policy.Enforce:
		c.Text = "The gate refuses each call of this session that does not fit in what is left of its budget."
	case s.Breaker.Warning != nil && s.Mode == policy.Enforce:
		c.Text = "The gate allows this session, with a warning for its model."
	case s.Breaker.Exempt:
		c.Text = "The gate allows this session, whatever trips, " + l.until(s) + "."
	default:
		c.Text = "The gate allows this session."
	}
	return c
}

// until says when a session's state ends.
func (l Live) until(s *query.Standing) string {
	if s.Until.IsZero() {
		return "until it is reset, or expires at " + l.moment(s.Expires) + " if it stays idle"
	}
	return "until " + l.moment(s.Until)
}

// causeNotes gives each reason why a session is stopped or warned, and leads to what a reset does not lift.
func causeNotes(s *query.Standing) (notes []cell) {
	add := func(pattern, reason string) {
		notes = append(notes, cell{Badges: []badge{{"", pattern}}, Text: reason})
	}
	if own := s.OwnCause(); own.Reason != "" {
		add(own.Detector+"/"+own.Pattern, own.Reason)
	} else if warning := s.Breaker.Warning; warning != nil {
		add(patternOf(&warning.Finding), warning.Finding.Reason)
	}
	period := s.Spent
	if period != nil {
		finding := period.Finding()
		add(patternOf(finding), finding.Reason)
	}
	if s.Short != nil {
		add(string(detect.Budget)+"/"+query.WouldExceed, s.Short.Reason)
		period = s.Short.Period
	}
	if period != nil {
		c := keyCell(period.ID)
		c.Lead = "A reset does not lift this. Raise the limit of"
		notes = append(notes, c)
	}
	if s.Surge != nil {
		add(string(detect.SpendSurge)+"/"+string(s.Surge.Pattern), s.Surge.Reason)
		notes = append(notes, cell{Lead: "It is stopped because it is new and its service is surging. See the spend of", Text: s.Surge.Service, Link: spendLink(s.Surge.Service)})
	}
	return notes
}

// sessionRows starts each row with the session, its service and its breaker.
func sessionRows(t *table, list List[query.Standing], columns []column, rest func(*query.Standing) (cells, notes []cell)) {
	t.Columns = append([]column{columnOf("Session", idColumn), columnOf("Service", nameColumn), columnOf("Breaker", nameColumn)}, columns...)
	for i := range list.Items {
		s := &list.Items[i]
		name := liveSessionCell(s.ID, s.Scope)
		cells, notes := rest(s)
		t.Rows = append(t.Rows, row{Key: name.Link, Cells: append([]cell{name, serviceCell(s.Service), stateCell(s)}, cells...), Notes: notes})
	}
}

func spendSinceReset(s *query.Standing) string {
	return amount(replay.Spend{Cost: s.Spend, Guessed: s.SpendGuessed})
}

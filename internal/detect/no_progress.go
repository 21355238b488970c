package detect

import (
	"fmt"
	"slices"
	"time"
)

const (
	maxReplies = 100
	// nearMargin is the extra evidence asked for when replies are only nearly stale.
	nearMargin = 2
	// lateReplies is how many replies may follow one whose calls have not come, before a warning is given up.
	lateReplies = 4
)

// NoProgressConfig configures the detector of replies that bring nothing new.
type NoProgressConfig struct {
	// Action, unless it is set, is warn or tool_storm's, whichever is weaker.
	Action Action `mapstructure:"action"`
	// Replies is how many stale ones in a row trip.
	Replies int `mapstructure:"replies"`
	// WaitAfter is the pause between two replies from which an agent is waiting and not looping.
	WaitAfter time.Duration `mapstructure:"wait_after"`
	// MaxWaitUSD is what stale replies in a row may cost, whatever the pauses.
	MaxWaitUSD float64 `mapstructure:"max_wait_usd"`
}

func (c *NoProgressConfig) check() []error {
	errs := []error{
		between("replies", c.Replies, 2, maxReplies),
		CheckDuration("wait_after", c.WaitAfter, time.Millisecond),
		between("max_wait_usd", c.MaxWaitUSD, 0.000001, maxUSD),
	}
	if c.Action != "" {
		errs = append(errs, c.Action.check())
	}
	return errs
}

var noProgressRule = Rule{
	Detector: NoProgress,
	Yields:   true,
	Action: func(c *Config) Action {
		switch {
		case c.NoProgress.Action != "":
			return c.NoProgress.Action
		case c.ToolStorm.Action == Block:
			return Warn
		}
		return c.ToolStorm.Action
	},
	Judge:  judgeNoProgress,
	GoesOn: streakGoesOn,
	defaults: func(c *Config) {
		c.NoProgress = NoProgressConfig{Replies: 6, WaitAfter: 5 * time.Second, MaxWaitUSD: 1}
	},
	check: func(c *Config) []error { return c.NoProgress.check() },
	reaches: func(c *Config, f *Finding) bool {
		if f.Pattern == "waiting" {
			return f.Observed >= c.NoProgress.MaxWaitUSD
		}
		return f.Observed >= float64(c.NoProgress.Replies)
	},
	repeating: func(f *Finding) string {
		switch f.Pattern {
		case "calls":
			return "keep making calls that you have made before, last to " + f.toolPhrase() + ", and getting the same results"
		case "near":
			return "keep making nearly the same calls, last to " + f.toolPhrase() + ", and getting nearly the same results"
		case "text":
			return "keep giving replies that add nothing to your earlier ones"
		case "errors":
			return "keep sending requests that the model's provider refuses"
		}
		return "keep checking on something that does not change, and each check costs money"
	},
	outlastsTurns: true,
}

func (e *Evidence) streakUnder(c *Config) *Streak {
	if !e.hasStreak {
		e.streak, e.hasStreak = e.Progress.Streak(c), true
	}
	return &e.streak
}

func judgeNoProgress(config *Config, e *Evidence) *Finding {
	c, s := &config.NoProgress, e.streakUnder(config)
	var f *Finding
	switch {
	case s.Stale >= c.Replies:
		f = streakFinding(e, float64(s.Stale), float64(c.Replies))
		switch last := s.Counted[0]; {
		case last.Failed:
			f.Pattern = "errors"
			f.Reason = fmt.Sprintf("%d model calls in a row brought nothing new, and the provider refused the last; stop the retries or back off.", s.Stale)
		case len(last.Calls) == 0:
			f.Pattern = "text"
			f.Reason = fmt.Sprintf("%d replies in a row had no new input and said nothing new; the agent is not making progress.", s.Stale)
		default:
			f.Pattern = "calls"
			f.Reason = fmt.Sprintf("%d replies in a row only repeated earlier tool calls with the same results, last of %q; the agent is not making progress.", s.Stale, f.Tool)
		}
	case s.Idle >= c.Replies && s.IdleCost.USD() >= c.MaxWaitUSD:
		f = streakFinding(e, s.IdleCost.USD(), c.MaxWaitUSD)
		f.Pattern = "waiting"
		f.Reason = fmt.Sprintf("%d replies in a row brought nothing new and cost %s; the agent is waiting for something that has not come.", s.Idle, Dollars(f.Observed))
	case s.Near >= c.Replies+nearMargin:
		f = streakFinding(e, float64(s.Near), float64(c.Replies+nearMargin))
		f.Pattern, f.OnlyWarns = "near", true
		f.Reason = fmt.Sprintf("%d replies in a row made nearly the same tool calls as before or got the same long result; the agent may be stuck.", s.Near)
	}
	return f
}

func streakFinding(e *Evidence, observed, threshold float64) *Finding {
	last := e.streak.Counted[0]
	f := &Finding{Detector: NoProgress, Observed: observed, Threshold: threshold, Agent: e.Agent, Span: last.Span, Time: max(e.Time, last.End)}
	for _, r := range slices.Backward(e.streak.Counted) {
		f.Evidence = append(f.Evidence, r.Span)
	}
	if len(last.Calls) > 0 {
		f.Tool = last.Calls[0].Tool
	}
	return f
}

// streakGoesOn keeps a warning while a reply's calls are late, since a model call's span may overtake them.
func streakGoesOn(c *Config, e *Evidence, f *Finding) bool {
	replies := e.Progress.Replies
	return e.streakUnder(c).Unsure && slices.ContainsFunc(replies[max(0, len(replies)-lateReplies):], func(r Reply) bool { return r.Span == f.Span })
}

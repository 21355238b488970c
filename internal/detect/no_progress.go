package detect

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	maxReplies = 100
	// nearMargin is the extra evidence asked for when replies are only nearly stale.
	nearMargin = 2
	// unseenTimes is how many times as many repeats are asked for when their results were not recorded.
	unseenTimes = 4
	// lateReplies is how many replies may follow one whose calls have not come, before a warning is given up.
	lateReplies = 4
)

// NoProgressConfig configures the detector of replies that bring nothing new.
type NoProgressConfig struct {
	// Action, unless it is set, is warn or tool_storm's, whichever is weaker.
	Action Action `mapstructure:"action"`
	// Replies is how many stale ones in a row trip. Three in four of twice as many do too.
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
		switch {
		case f.Pattern == "waiting":
			return f.Observed >= c.NoProgress.MaxWaitUSD
		case f.Pattern == "unrecorded":
			return f.Observed >= float64(c.NoProgress.unseenWindow().enough)
		case f.Scattered:
			return f.Observed >= float64(c.NoProgress.staleWindow().enough)
		}
		return f.Observed >= float64(c.NoProgress.Replies)
	},
	raise: func(f *Finding, to float64) Settings {
		switch f.Pattern {
		case "waiting":
			return amountOf("max_wait_usd", to, maxUSD)
		case "unrecorded":
			to /= unseenTimes
		}
		return countOf("replies", to, maxReplies)
	},
	repeating: func(f *Finding) string {
		switch f.Pattern {
		case "calls":
			return "keep making calls that you have made before, last to " + f.toolPhrase() + ", and getting the same results"
		case "near":
			return "keep making nearly the same calls, last to " + f.toolPhrase() + ", and getting nearly the same results"
		case "unrecorded":
			return "keep making calls that you have made before, last to " + f.toolPhrase()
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
	row := s.Counted[:s.InRow]
	var f *Finding
	switch {
	case s.Stale >= c.Replies:
		f = repeatsFinding(e, row, s.Stale, c.Replies)
		f.Pattern, f.Reason = staleReason(f, row[0], "%d %s in a row")
	case s.LatelyStale >= c.staleWindow().enough:
		f = repeatsFinding(e, s.Counted, s.LatelyStale, c.staleWindow().enough)
		f.Scattered = true
		f.Pattern, f.Reason = staleReason(f, s.Counted[0], "%d of the last "+strconv.Itoa(c.staleWindow().size)+" %s")
	case s.Idle >= c.Replies && s.IdleCost.USD() >= c.MaxWaitUSD:
		f = repeatsFinding(e, row, s.IdleCost.USD(), c.MaxWaitUSD)
		f.Pattern, f.OnlyWarns = "waiting", s.IdleMoves
		f.Reason = fmt.Sprintf("%d replies in a row brought nothing new and cost %s; the agent is waiting for something that has not come.", s.Idle, Dollars(f.Observed))
	case s.Near >= c.Replies+nearMargin:
		f = repeatsFinding(e, row, s.Near, c.Replies+nearMargin)
		f.Pattern, f.OnlyWarns = "near", true
		f.Reason = fmt.Sprintf("%d replies in a row made nearly the same tool calls as before or got the same long result; the agent may be stuck.", s.Near)
	case s.LatelyUnseen >= c.unseenWindow().enough:
		f = repeatsFinding(e, s.Counted, s.LatelyUnseen, c.unseenWindow().enough)
		f.Pattern, f.OnlyWarns, f.Scattered = "unrecorded", true, true
		f.Reason = fmt.Sprintf("%d of the last %d replies repeated earlier tool calls, last of %q; their results are not recorded, so the agent may be stuck or may not.",
			s.LatelyUnseen, c.unseenWindow().size, f.Tool)
	}
	return f
}

// staleReason words a finding by its last reply. which is a format for their count and name.
func staleReason(f *Finding, last *Reply, which string) (pattern, reason string) {
	count := int(f.Observed)
	switch {
	case last.Failed:
		return "errors", fmt.Sprintf(which, count, "model calls") + " brought nothing new, and the provider refused the last; stop the retries or back off."
	case len(last.Calls) == 0:
		return "text", fmt.Sprintf(which, count, "replies") + " had no new input and said nothing new; the agent is not making progress."
	}
	return "calls", fmt.Sprintf(which+" only repeated earlier tool calls with the same results, last of %q; the agent is not making progress.", count, "replies", f.Tool)
}

func repeatsFinding[T int | float64](e *Evidence, newestFirst []*Reply, observed, threshold T) *Finding {
	last := newestFirst[0]
	f := &Finding{Detector: NoProgress, Observed: float64(observed), Threshold: float64(threshold), Agent: e.Agent, Span: last.Span, Time: max(e.Time, last.End)}
	for _, r := range slices.Backward(newestFirst) {
		f.Evidence = append(f.Evidence, r.Span)
	}
	if len(last.Calls) > 0 {
		f.Tool = last.Calls[0].Tool
	}
	return f
}

// streakGoesOn keeps a warning for a few replies if its pattern has new ones among its repeats,
// or while a reply's calls are late, since a model call's span may overtake them.
func streakGoesOn(c *Config, e *Evidence, f *Finding) bool {
	replies := e.Progress.Replies
	isRecent := slices.ContainsFunc(replies[max(0, len(replies)-lateReplies):], func(r Reply) bool { return r.Span == f.Span })
	return isRecent && (f.Scattered || e.streakUnder(c).Unsure)
}

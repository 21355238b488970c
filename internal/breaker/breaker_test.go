package breaker

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const cooldown = 100

func termsAt(now int64, change ...func(*detect.Config)) Terms {
	t := Terms{Now: now, Cooldown: cooldown, Grace: 3, Settings: new(detect.DefaultConfig())}
	for _, apply := range change {
		apply(t.Settings)
	}
	return t
}

// storm is the finding at the last of the calls from first to last.
func storm(first, last uint64) *detect.Finding {
	f := &detect.Finding{Detector: detect.ToolStorm, Pattern: "repeat", Observed: float64(last - first + 1), Span: detect.SpanRef{Span: last}, Time: int64(last)}
	for span := first; span <= last; span++ {
		f.Evidence = append(f.Evidence, detect.SpanRef{Span: span})
	}
	return f
}

func (r *Record) take(f *detect.Finding, action detect.Action, now int64) detect.Action {
	outcome := r.Weigh(f, action, termsAt(now))
	for _, report := range outcome.Keep {
		r.Add(report)
	}
	return outcome.Trips
}

func TestABlockCoolsDownAndThenTripsAgain(t *testing.T) {
	r := &Record{}
	assert.Equal(t, detect.Block, r.take(storm(1, 4), detect.Block, 10))
	assert.Empty(t, r.take(storm(1, 5), detect.Block, 109))
	assert.Equal(t, Open, r.Status(termsAt(109), 0).State)
	assert.Equal(t, HalfOpen, r.Status(termsAt(110), 0).State)
	assert.Equal(t, detect.Block, r.take(storm(1, 6), detect.Block, 110))
}

func TestTheStateFollowsTodaysSettings(t *testing.T) {
	r, six := &Record{}, pricing.FromUSD(6)
	assert.True(t, (*Record)(nil).Status(termsAt(1), six).Spent)
	assert.Equal(t, Closed, r.Status(termsAt(1, func(c *detect.Config) { c.Budget.SessionUSD = 50 }), six).State)
	assert.Equal(t, Closed, r.Status(termsAt(1, func(c *detect.Config) { c.Budget.Action = detect.Alert }), six).State)

	r.take(storm(1, 4), detect.Block, 10)
	looser := termsAt(11, func(c *detect.Config) { c.ToolStorm.Repeats = 5 })
	assert.Equal(t, Closed, r.Status(looser, 0).State)
	assert.Equal(t, detect.Block, r.Weigh(storm(1, 5), detect.Block, looser).Trips, "a trip that no longer stands holds nothing back")
	assert.Equal(t, Closed, r.Status(termsAt(11, func(c *detect.Config) { c.ToolStorm.Action = detect.Alert }), 0).State)
}

func TestAnOrderOutranksTripsUntilItEndsOrIsReset(t *testing.T) {
	r, six := &Record{Order: Order{At: 5, Until: 50, Exempt: true}}, pricing.FromUSD(6)
	assert.Equal(t, Status{State: Closed, Until: 50, Exempt: true}, r.Status(termsAt(49), six))
	assert.Equal(t, Open, r.Status(termsAt(50), six).State)
	r.Order.Exempt = false
	assert.True(t, r.Status(termsAt(49), 0).Blocked)
	r.ResetAt, r.Baseline = 6, six
	assert.Equal(t, Status{State: Closed}, r.Status(termsAt(49), six))
}

func TestAWarningBlocksAtTheThirdRecurrenceHoweverSlow(t *testing.T) {
	r := &Record{}
	var trips []detect.Action
	for last := uint64(4); last <= 7; last++ {
		now := int64(last) * 10 * cooldown
		trips = append(trips, r.take(storm(1, last), detect.Warn, now))
		assert.Empty(t, r.take(storm(1, last), detect.Warn, now), "the same span counts once")
		assert.Equal(t, last < 7, r.Status(termsAt(now), 0).Warning != nil)
	}
	assert.Equal(t, []detect.Action{detect.Warn, "", "", detect.Block}, trips)
}

func TestAWarningThatEndedIsTakenUpOnlyByTheSamePattern(t *testing.T) {
	for first, want := range map[uint64]detect.Action{1: "", 20: detect.Warn} {
		r := &Record{}
		r.take(storm(1, 4), detect.Warn, 10)
		r.Reports[0].Lifted = true
		assert.Equal(t, want, r.take(storm(first, first+4), detect.Warn, 11))
		assert.NotNil(t, r.Status(termsAt(11), 0).Warning)
	}
}

func TestSomeFindingsNeverBlock(t *testing.T) {
	for want, weaken := range map[detect.Action]func(*detect.Finding){
		detect.Alert: func(f *detect.Finding) { f.Guess = true },
		detect.Warn:  func(f *detect.Finding) { f.OnlyWarns = true },
	} {
		r, trips := &Record{}, ""
		for last := range uint64(10) {
			f := storm(1, 4+last)
			weaken(f)
			trips += string(r.take(f, detect.Block, 10))
		}
		assert.EqualValues(t, want, trips)
	}
}

func TestForgivenSpendAddsUpAcrossCollectorsUntilTheNextReset(t *testing.T) {
	reset, moved, stale := &Record{ResetAt: 9, Baseline: 6}, &Record{}, &Record{}
	moved.Forgive(-4, 9)
	stale.Forgive(-1, 2)
	for _, order := range [][]*Record{{reset, moved, stale}, {stale, moved, reset}} {
		joined := &Record{}
		for _, part := range order {
			joined.Join(part)
		}
		assert.EqualValues(t, 8, joined.Spend(10))
		joined.Join(&Record{ResetAt: 12, Baseline: 10})
		assert.EqualValues(t, 1, joined.Spend(11))
	}
}

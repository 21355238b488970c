package replay

import (
	"slices"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// maxPoints bounds a series.
	maxPoints = 100
	// wholeTimeline is the length up to which a timeline leaves nothing out.
	wholeTimeline = 30
	// contextSteps is how many steps are kept on each side of evidence, and at each end.
	contextSteps = 2
	// foldEvery is how many steps are added between foldings.
	foldEvery = 1024
	// maxKinds bounds the kinds of trip that a story tells.
	maxKinds = 12
)

// Story is a tripped session in detail, in bounded size.
type Story struct {
	Session *Session
	// Trips has one item for each pattern, action and tool, oldest first. Their evidence is what is marked.
	Trips []Repeated
	// Turns and ModelCalls are costs, oldest first.
	Turns, ModelCalls []Point
	Timeline          []Step
}

// Point is the cost of Count turns or calls together.
type Point struct {
	Spend
	// Highest is the cost of the costliest one.
	Highest pricing.Nanos
	Count   int
	Marked  bool
}

// Step is a span in a timeline, or several that are far from the evidence.
type Step struct {
	tracetree.Detail
	Spend    Spend
	Evidence bool
	// CountsIn is the session that the span counts in, if that is another. It then has no Spend here.
	CountsIn string
	// Folded is how many spans the step stands for, if it is not one span. Only its times and totals are then set.
	Folded int64

	kept bool
}

// teller puts a Story together.
type teller struct {
	Story
	evidence map[detect.SpanRef]bool
	// steps counts those added, and keepUntil is the number of the last that is context.
	steps, keepUntil int
	// passed counts the Trips that came before the latest step.
	passed int
}

func newTeller(s *Session) *teller {
	return &teller{Story: Story{Session: s}, evidence: map[detect.SpanRef]bool{}, keepUntil: contextSteps}
}

func (t *teller) addTrip(trip *Reported) {
	if i := slices.IndexFunc(t.Trips, trip.isLike); i >= 0 {
		t.Trips[i].Times++
		t.Trips[i].Later = withName(t.Trips[i].Later, trip)
		return
	}
	if len(t.Trips) == maxKinds {
		return
	}
	t.Trips = append(t.Trips, Repeated{Reported: trip, Times: 1})
	t.evidence[trip.Span] = true
	for _, span := range trip.Evidence {
		t.evidence[span] = true
	}
}

// addSpan reports whether the span is evidence.
func (t *teller) addSpan(d *tracetree.Detail) bool {
	isEvidence := t.evidence[d.Span]
	if d.Totals.ModelCalls > 0 {
		t.ModelCalls = append(t.ModelCalls, Point{spendOf(d), d.Totals.Cost, 1, isEvidence})
	}
	for i := range t.Trips {
		t.Trips[i].Aftermath.follow(t.Trips[i].Reported, d)
	}
	if seenTwice := d.Kind != genai.Run && d.Totals == (pricing.Totals{}); !seenTwice || isEvidence {
		t.addStep(Step{Detail: *d, Spend: spendOf(d)})
	}
	return isEvidence
}

func (t *teller) addStep(step Step) {
	step.Evidence = t.evidence[step.Span]
	if step.CountsIn != "" && !step.Evidence {
		return // It is of a later trip of its kind, which the story only counts.
	}
	t.steps++
	// No fold may reach across a trip.
	for ; t.passed < len(t.Trips) && t.Trips[t.passed].Precedes(&step.Detail); t.passed++ {
		t.keepUntil = max(t.keepUntil, t.steps)
	}
	if step.Evidence {
		t.keepLatest()
		t.keepUntil = t.steps + contextSteps
	}
	step.kept = t.steps <= t.keepUntil
	t.Timeline = append(t.Timeline, step)
	if t.steps%foldEvery == 0 {
		latest := len(t.Timeline) - contextSteps
		t.Timeline = append(fold(t.Timeline[:latest]), t.Timeline[latest:]...)
	}
}

func (t *teller) keepLatest() {
	for i := max(0, len(t.Timeline)-contextSteps); i < len(t.Timeline); i++ {
		t.Timeline[i].kept = true
	}
}

func (t *teller) finish(turns []Point) *Story {
	story := t.Story
	if t.steps > wholeTimeline {
		t.keepLatest()
		story.Timeline = fold(t.Timeline)
	}
	story.Turns, story.ModelCalls = coarsen(turns), coarsen(t.ModelCalls)
	return &story
}

// fold joins neighbours that are not kept.
func fold(steps []Step) (folded []Step) {
	for _, step := range steps {
		last := len(folded) - 1
		if step.kept || last < 0 || folded[last].kept {
			folded = append(folded, step)
			continue
		}
		into := folded[last]
		into.Totals.Add(step.Totals)
		into.Spend.Add(step.Spend)
		folded[last] = Step{
			Detail: tracetree.Detail{Start: into.Start, End: max(into.End, step.End), Totals: into.Totals},
			Spend:  into.Spend,
			Folded: max(into.Folded, 1) + max(step.Folded, 1),
		}
	}
	return folded
}

// coarsen joins neighbours until at most maxPoints are left.
func coarsen(points []Point) (coarse []Point) {
	for group := range slices.Chunk(points, max(1, (len(points)+maxPoints-1)/maxPoints)) {
		var all Point
		for _, p := range group {
			all.Add(p.Spend)
			all.Highest, all.Count, all.Marked = max(all.Highest, p.Highest), all.Count+p.Count, all.Marked || p.Marked
		}
		coarse = append(coarse, all)
	}
	return coarse
}

// Package spend keeps what each service has spent, day by day, and tells a surge from the usual.
// It knows no lock and no clock. Hours and days are in UTC.
package spend

import (
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/compact"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

const (
	// KeptDays is at least 13 months.
	KeptDays = 397
	// MaxLines bounds the pairs of model and agent in one collector's part of a day.
	MaxLines = 100
	// Other stands for the model and the agent of the calls that found no line.
	Other = "_other"

	hourLong, dayLong = int64(time.Hour), 24 * int64(time.Hour)
)

// Day counts days from 1970.
type Day int32

// Hour counts hours from 1970.
type Hour int32

// DayOf takes Unix nanoseconds, as HourOf does.
func DayOf(at int64) Day { return Day(at / dayLong) }

// HourOf returns the clock hour that has a time.
func HourOf(at int64) Hour { return Hour(at / hourLong) }

// Start is in Unix nanoseconds.
func (d Day) Start() int64 { return int64(d) * dayLong }

// Time returns the day's start.
func (d Day) Time() time.Time { return time.Unix(int64(d)*(dayLong/1e9), 0).UTC() }

func (d Day) String() string { return d.Time().Format(time.DateOnly) }

// Start is in Unix nanoseconds.
func (h Hour) Start() int64 { return int64(h) * hourLong }

// Day returns the day that has the hour.
func (h Hour) Day() Day { return Day(h / 24) }

// ID names one day of one service.
type ID struct {
	Service string
	Day     Day
}

// Hash is the same on every collector.
func (id ID) Hash() uint64 { return xxh3.HashStringSeed(id.Service, uint64(id.Day)) }

// Record is the spend under an ID, from all collectors.
type Record = state.Record[ID, Data]

// Data is what one collector knows of a day. Its figures may be negative, as a part's totals may.
type Data struct {
	Lines []Line
	// Recent is nil once the day is too old to say what is usual.
	*Recent
}

// Recent is what only the days that are compared need.
type Recent struct {
	// First is when the earliest call ended, or zero.
	First    int64
	Hours    []Hourly
	Sessions Sizes
	Marks    []Mark
}

// Line is the calls of one model and agent.
type Line struct {
	Model, Agent string
	pricing.Totals
}

// Hourly is the calls that ended in one hour.
type Hourly struct {
	Hour Hour
	// Sessions counts those that made any of the calls.
	Sessions int32
	pricing.Totals
}

// Calls is some calls of one service, model and agent within one hour. The latest ended at End.
type Calls struct {
	Service string
	Line
	End int64
	// Sessions counts those that had made no call in that hour before.
	Sessions int32
}

// ID names the record that the calls go to.
func (c *Calls) ID() ID { return ID{c.Service, DayOf(c.End)} }

// Add takes in calls, or takes them back if their figures are negative.
func (d *Data) Add(c *Calls) {
	d.line(c.Model, c.Agent).Add(c.Totals)
	recent := d.recent()
	recent.add(&Hourly{HourOf(c.End), c.Sessions, c.Totals})
	recent.began(c.End)
}

// AddSizes takes in how far sessions have got.
func (d *Data) AddSizes(sizes *Sizes) { d.recent().Sessions.add(sizes) }

// AddMark takes in a trip or an operator's acceptance.
func (d *Data) AddMark(mark *Mark) { d.recent().Marks = append(d.recent().Marks, *mark) }

func (d *Data) recent() *Recent {
	if d.Recent == nil {
		d.Recent = &Recent{}
	}
	return d.Recent
}

// line never removes one, so that a withdrawal finds the line that had its charge.
func (d *Data) line(model, agent string) *Line {
	for i := range d.Lines {
		if line := &d.Lines[i]; line.Model == model && line.Agent == agent {
			return line
		}
	}
	if len(d.Lines) >= MaxLines && (model != Other || agent != Other) {
		return d.line(Other, Other)
	}
	d.Lines = append(d.Lines, Line{Model: model, Agent: agent})
	return &d.Lines[len(d.Lines)-1]
}

func (r *Recent) add(more *Hourly) {
	for i := len(r.Hours) - 1; i >= 0; i-- {
		if r.Hours[i].Hour == more.Hour {
			r.Hours[i].add(more)
			return
		}
	}
	r.Hours = append(r.Hours, *more)
}

func (h *Hourly) add(more *Hourly) {
	h.Sessions += more.Sessions
	h.Add(more.Totals)
}

func (r *Recent) began(at int64) {
	if at != 0 && (r.First == 0 || at < r.First) {
		r.First = at
	}
}

// Keep adds an old part to the fold that replaces it.
func Keep(fold *Data, part *state.Part[Data]) {
	old := &part.Data
	for i := range old.Lines {
		fold.line(old.Lines[i].Model, old.Lines[i].Agent).Add(old.Lines[i].Totals)
	}
	if old.Recent == nil {
		return
	}
	recent := fold.recent()
	for i := range old.Hours {
		recent.add(&old.Hours[i])
	}
	recent.began(old.First)
	recent.Sessions.add(&old.Sessions)
	for _, mark := range old.Marks {
		if !slices.Contains(recent.Marks, mark) {
			recent.Marks = append(recent.Marks, mark)
		}
	}
}

// Rebased leaves the own part only what its fold lacks. That is known as a sum, so it goes to Other and to the last hour.
func Rebased(r *Record, _ uint64) {
	was, end := r.Own.Data.Recent, r.ID.Day.Start()
	r.Own.Data = Data{}
	if was != nil {
		for i := range was.Hours {
			end = max(end, was.Hours[i].Hour.Start())
		}
		r.Own.Data.recent().Marks = was.Marks
	}
	if r.Own.Totals != (pricing.Totals{}) {
		r.Own.Data.Add(&Calls{Line: Line{Other, Other, r.Own.Totals}, End: end})
	}
}

// Thin drops what an old day no longer needs, which is most of its memory.
func Thin(r *Record, today Day) {
	if r.ID.Day >= today-RecentDays {
		return
	}
	for part := range r.Parts() {
		part.Data.Recent = nil
	}
}

// Marked reports whether the day has a trip or an acceptance.
func Marked(r *Record) bool {
	for part := range r.Parts() {
		if part.Data.Recent != nil && len(part.Data.Marks) > 0 {
			return true
		}
	}
	return false
}

// Lines returns those of all parts, with each pair once and none that is empty. It reuses the memory of lines.
func Lines(r *Record, lines []Line) []Line {
	lines = append(lines[:0], r.Own.Data.Lines...)
	for _, part := range r.Others {
		for _, more := range part.Data.Lines {
			at := slices.IndexFunc(lines, func(l Line) bool { return l.Model == more.Model && l.Agent == more.Agent })
			if at < 0 {
				lines = append(lines, more)
			} else {
				lines[at].Add(more.Totals)
			}
		}
	}
	return slices.DeleteFunc(lines, func(l Line) bool { return l.Totals == pricing.Totals{} })
}

var (
	partBytes, foldedBytes, lineBytes = compact.SizeOf[state.Part[Data]](), compact.SizeOf[state.Folded](), compact.SizeOf[Line]()
	recentBytes, hourBytes            = compact.SizeOf[Recent](), compact.SizeOf[Hourly]()
)

// Bytes returns about how much memory the record keeps alive beyond itself.
func Bytes(r *Record) int {
	const markBytes = 320
	bytes := len(r.ID.Service) + len(r.Others)*partBytes
	for part := range r.Parts() {
		d := &part.Data
		bytes += len(part.Folded)*foldedBytes + cap(d.Lines)*lineBytes
		for i := range d.Lines {
			bytes += len(d.Lines[i].Model) + len(d.Lines[i].Agent)
		}
		if d.Recent != nil {
			bytes += recentBytes + cap(d.Hours)*hourBytes + len(d.Marks)*markBytes
		}
	}
	return bytes
}

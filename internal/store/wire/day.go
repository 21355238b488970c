package wire

import (
	"math"

	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/spend"
	"github.com/otel-runguard/runguard/internal/state"
)

type dayRecord struct {
	Service string     `cbor:"1,keyasint"`
	Day     int32      `cbor:"2,keyasint"`
	Own     dayPart    `cbor:"3,keyasint"`
	Others  []*dayPart `cbor:"4,keyasint,omitempty"`
}

func saveDay(r *spend.Record) *dayRecord {
	return &dayRecord{Service: r.ID.Service, Day: int32(r.ID.Day), Own: saveDayPart(&r.Own), Others: eachPointer(r.Others, saveDayPart)}
}

func loadDay(r *dayRecord) *spend.Record {
	return &spend.Record{ID: spend.ID{Service: r.Service, Day: spend.Day(r.Day)}, Own: loadDayPart(&r.Own), Others: eachPointer(r.Others, loadDayPart)}
}

func (r *dayRecord) sound() bool {
	return r.Day >= 0 && spend.Day(r.Day) < spend.DayOf(math.MaxInt64)-spend.KeptDays && sound(&r.Own, r.Others)
}

type dayPart struct {
	Version version    `cbor:"1,keyasint"`
	Totals  totals     `cbor:"2,keyasint,omitzero"`
	Folded  []folded   `cbor:"3,keyasint,omitempty"`
	Lines   []dayLine  `cbor:"4,keyasint,omitempty"`
	Recent  *recentDay `cbor:"5,keyasint,omitempty"`
}

func saveDayPart(p *state.Part[spend.Data]) dayPart {
	return dayPart{
		Version: saveVersion(p), Totals: totals(p.Totals), Folded: each(p.Folded, saveFolded), Recent: optional(p.Data.Recent, saveRecentDay),
		Lines: each(p.Data.Lines, func(l *spend.Line) dayLine { return dayLine{l.Model, l.Agent, totals(l.Totals)} }),
	}
}

func loadDayPart(p *dayPart) state.Part[spend.Data] {
	lines := each(p.Lines, func(l *dayLine) spend.Line {
		return spend.Line{Model: l.Model, Agent: l.Agent, Totals: pricing.Totals(l.Totals)}
	})
	return loadPart(p.Version, p.Totals, p.Folded, spend.Data{Lines: lines, Recent: optional(p.Recent, loadRecentDay)})
}

func (p *dayPart) sound() bool { return p != nil }

type dayLine struct {
	Model  string `cbor:"1,keyasint,omitempty"`
	Agent  string `cbor:"2,keyasint,omitempty"`
	Totals totals `cbor:"3,keyasint,omitzero"`
}

type recentDay struct {
	First int64     `cbor:"1,keyasint,omitempty"`
	Hours []dayHour `cbor:"2,keyasint,omitempty"`
	// Sessions has a count for each of the spend package's steps, which therefore never change.
	Sessions []int32     `cbor:"3,keyasint,omitempty"`
	Marks    []surgeMark `cbor:"4,keyasint,omitempty"`
}

type dayHour struct {
	Hour     int32  `cbor:"1,keyasint"`
	Sessions int32  `cbor:"2,keyasint,omitempty"`
	Totals   totals `cbor:"3,keyasint,omitzero"`
}

type surgeMark struct {
	At        int64         `cbor:"1,keyasint"`
	Pattern   spend.Pattern `cbor:"2,keyasint,omitempty"`
	Threshold pricing.Nanos `cbor:"3,keyasint,omitempty"`
	Reason    string        `cbor:"4,keyasint,omitempty"`
	Blocks    bool          `cbor:"5,keyasint,omitempty"`
}

func saveRecentDay(r *spend.Recent) recentDay {
	return recentDay{
		First: r.First, Sessions: r.Sessions[:],
		Hours: each(r.Hours, func(h *spend.Hourly) dayHour { return dayHour{int32(h.Hour), h.Sessions, totals(h.Totals)} }),
		Marks: each(r.Marks, func(m *spend.Mark) surgeMark { return surgeMark(*m) }),
	}
}

func loadRecentDay(r *recentDay) spend.Recent {
	recent := spend.Recent{
		First: r.First,
		Hours: each(r.Hours, func(h *dayHour) spend.Hourly {
			return spend.Hourly{Hour: spend.Hour(h.Hour), Sessions: h.Sessions, Totals: pricing.Totals(h.Totals)}
		}),
		Marks: each(r.Marks, func(m *surgeMark) spend.Mark { return spend.Mark(*m) }),
	}
	copy(recent.Sessions[:], r.Sessions)
	return recent
}

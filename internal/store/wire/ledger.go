package wire

import (
	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

type book struct {
	Rows    []row    `cbor:"1,keyasint,omitempty"`
	Places  []*place `cbor:"2,keyasint,omitempty"`
	Guesses []guess  `cbor:"3,keyasint,omitempty"`
	Credit  *totals  `cbor:"4,keyasint,omitempty"`
}

func saveBook(v *ledger.Book) *book {
	return &book{
		Rows: each(pageOf(v.Rows, 0, ledger.PageRows), saveRow), Places: eachPointer(v.Places, savePlace),
		Guesses: each(v.Guesses, func(g *ledger.Guess) guess { return guess(*g) }), Credit: (*totals)(v.Credit),
	}
}

func loadBook(v *book) *ledger.Book {
	return &ledger.Book{
		Rows: each(v.Rows, loadRow), Places: eachPointer(v.Places, loadPlace),
		Guesses: each(v.Guesses, func(g *guess) ledger.Guess { return ledger.Guess(*g) }), Credit: (*pricing.Totals)(v.Credit),
	}
}

type row struct {
	Span         uint64         `cbor:"1,keyasint,omitempty"`
	Start        int64          `cbor:"2,keyasint,omitempty"`
	End          int64          `cbor:"3,keyasint,omitempty"`
	Entered      int64          `cbor:"4,keyasint,omitempty"`
	Cost         pricing.Nanos  `cbor:"5,keyasint,omitempty"`
	Usage        usage          `cbor:"6,keyasint,omitzero"`
	Response     uint64         `cbor:"7,keyasint,omitempty"`
	Recorder     uint32         `cbor:"8,keyasint,omitempty"`
	Agent        uint32         `cbor:"9,keyasint,omitempty"`
	Attributes   int32          `cbor:"10,keyasint,omitempty"`
	Calls        int32          `cbor:"11,keyasint,omitempty"`
	Node         int32          `cbor:"12,keyasint,omitempty"`
	Place        int32          `cbor:"13,keyasint,omitempty"`
	Guess        int32          `cbor:"14,keyasint,omitempty"`
	SameAs       int32          `cbor:"15,keyasint,omitempty"`
	Flags        ledger.Flags   `cbor:"16,keyasint,omitempty"`
	Source       pricing.Source `cbor:"17,keyasint,omitempty"`
	ForgivenPart pricing.Nanos  `cbor:"18,keyasint,omitempty"`
}

func saveRow(v *ledger.Row) row {
	return row{
		v.Span, v.Start, v.End, v.Entered, v.Cost, usage(v.Usage), v.Response, v.Recorder, v.Agent, v.Attributes,
		v.Calls, v.Node, v.Place, v.Guess, v.SameAs, v.Flags, v.Source, v.ForgivenPart,
	}
}

func loadRow(v *row) ledger.Row {
	return ledger.Row{
		Span: v.Span, Start: v.Start, End: v.End, Entered: v.Entered, Cost: v.Cost, Usage: pricing.Usage(v.Usage),
		Response: v.Response, Recorder: v.Recorder, Agent: v.Agent, Attributes: v.Attributes,
		Calls: v.Calls, Node: v.Node, Place: v.Place, Guess: v.Guess, SameAs: v.SameAs, Flags: v.Flags, Source: v.Source,
		ForgivenPart: v.ForgivenPart,
	}
}

type usage struct {
	Input          int64 `cbor:"1,keyasint,omitempty"`
	Output         int64 `cbor:"2,keyasint,omitempty"`
	CacheRead      int64 `cbor:"3,keyasint,omitempty"`
	CacheWrite     int64 `cbor:"4,keyasint,omitempty"`
	CacheWriteHour int64 `cbor:"5,keyasint,omitempty"`
}

type guess struct {
	Cost   pricing.Nanos `cbor:"1,keyasint,omitempty"`
	Input  int64         `cbor:"2,keyasint,omitempty"`
	Output int64         `cbor:"3,keyasint,omitempty"`
	Size   int64         `cbor:"4,keyasint,omitempty"`
}

type place struct {
	Session  *key    `cbor:"1,keyasint"`
	Key      *key    `cbor:"2,keyasint,omitempty"`
	Labels   []label `cbor:"3,keyasint,omitempty"`
	Root     []label `cbor:"4,keyasint,omitempty"`
	Agent    string  `cbor:"5,keyasint,omitempty"`
	Awaits   uint64  `cbor:"6,keyasint,omitempty"`
	Node     int32   `cbor:"7,keyasint,omitempty"`
	Job      bool    `cbor:"8,keyasint,omitempty"`
	Service  string  `cbor:"9,keyasint,omitempty"`
	Model    string  `cbor:"10,keyasint,omitempty"`
	OwnAgent string  `cbor:"11,keyasint,omitempty"`
	Resource []label `cbor:"12,keyasint,omitempty"`
	Lent     *key    `cbor:"13,keyasint,omitempty"`
	KeptBy   spanRef `cbor:"14,keyasint,omitzero"`
}

func savePlace(v *ledger.Place) place {
	return place{
		Session: (*key)(v.Session), Key: (*key)(v.Key), Labels: saveLabels(v.Labels), Root: saveLabels(v.Root),
		Agent: v.Agent, Awaits: v.Awaits, Node: v.Node, Job: v.Job,
		Service: v.Service, Model: v.Model, OwnAgent: v.OwnAgent, Resource: saveLabels(v.Resource), Lent: (*key)(v.Lent),
		KeptBy: spanRef(v.KeptBy),
	}
}

func loadPlace(v *place) ledger.Place {
	return ledger.Place{
		Seat: tracetree.Seat{
			Session: (*tracetree.Key)(v.Session), Key: (*tracetree.Key)(v.Key), Labels: loadLabels(v.Labels), Root: loadLabels(v.Root),
			Agent: v.Agent, Awaits: v.Awaits, Node: v.Node, Job: v.Job,
		},
		Service: v.Service, Model: v.Model, OwnAgent: v.OwnAgent, Resource: loadLabels(v.Resource), Lent: (*tracetree.Key)(v.Lent),
		KeptBy: detect.SpanRef(v.KeptBy),
	}
}

package wire

import (
	"cmp"
	"slices"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/session"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// This is all that is here for what earlier releases stored. Up to 0.2, a trace kept its money
// in its nodes, with a receipt from each session. Those of 0.1 have no bills, accounts or receipts.

type oldTrace struct {
	Credit   *totals   `cbor:"13,keyasint,omitempty"`
	Receipts []receipt `cbor:"15,keyasint,omitempty"`
	Root     int32     `cbor:"17,keyasint,omitempty"`
}

type oldNode struct {
	Cost         pricing.Nanos `cbor:"11,keyasint,omitempty"`
	InputTokens  int64         `cbor:"12,keyasint,omitempty"`
	OutputTokens int64         `cbor:"13,keyasint,omitempty"`
	Account      *account      `cbor:"19,keyasint,omitempty"`
	Bill         *bill         `cbor:"20,keyasint,omitempty"`
}

type oldGroup struct {
	OldTally *oldTally  `cbor:"5,keyasint,omitempty"`
	Given    totals     `cbor:"12,keyasint,omitzero"`
	Accounts []*account `cbor:"16,keyasint,omitempty"`
}

type oldTally struct {
	Totals  totals `cbor:"1,keyasint,omitzero"`
	Quotes  int32  `cbor:"2,keyasint,omitempty"`
	Replies int32  `cbor:"3,keyasint,omitempty"`
}

type bill struct {
	Start      int64          `cbor:"1,keyasint"`
	End        int64          `cbor:"2,keyasint"`
	Guess      *guess         `cbor:"3,keyasint,omitempty"`
	Recorder   uint32         `cbor:"4,keyasint,omitempty"`
	Response   uint32         `cbor:"5,keyasint,omitempty"`
	Agent      uint32         `cbor:"6,keyasint,omitempty"`
	Uncached   int32          `cbor:"7,keyasint,omitempty"`
	Attributes int32          `cbor:"8,keyasint,omitempty"`
	SameAs     int32          `cbor:"9,keyasint,omitempty"`
	Source     pricing.Source `cbor:"10,keyasint,omitempty"`
	Truncated  bool           `cbor:"11,keyasint,omitempty"`
}

type receipt struct {
	Session  uint64        `cbor:"1,keyasint"`
	Writer   uint64        `cbor:"2,keyasint,omitempty"`
	Given    totals        `cbor:"3,keyasint,omitzero"`
	Forgiven pricing.Nanos `cbor:"4,keyasint,omitempty"`
	ResetAt  int64         `cbor:"5,keyasint,omitempty"`
	OrderAt  int64         `cbor:"6,keyasint,omitempty"`
}

// The bits of a node's Offers that say what kind of call it is.
const (
	offersUsage     = 1<<1 | offersSums | offersAuxiliary
	offersSums      = 1 << 3
	offersSideCall  = 1 << 6
	offersAuxiliary = 1 << 7
)

func migrateTrace(r *traceRecord) (*traces.Trace, error) {
	migrateTree(r)
	live := &traces.Trace{Tree: loadTree(r), Book: &ledger.Book{Credit: (*pricing.Totals)(r.Credit)}, Gated: r.Gated}
	if err := live.Tree.Restore(); err != nil {
		return nil, err
	}
	for _, receipt := range r.Receipts {
		live.Began = max(live.Began, receipt.OrderAt)
	}
	rowOf := make([]int32, len(r.Nodes))
	for n := range r.Nodes {
		if live.Tree.Billable(tracetree.Ref(n)) {
			row, place := migrateRow(r, tracetree.Ref(n), live)
			live.Book.Add(&row, &place)
			rowOf[n] = int32(len(live.Book.Rows))
		}
	}
	for i := range live.Book.Rows {
		row := &live.Book.Rows[i]
		row.SameAs = rowOf[r.Nodes[row.Node].SameAs]
	}
	return live, live.Book.Restore(live.Tree)
}

func migrateTree(r *traceRecord) {
	if r.Root > 0 && int(r.Root) < len(r.Nodes) {
		r.Rooted, r.RootKey, r.RootLabels = true, r.Nodes[r.Root].Key, r.Nodes[r.Root].Labels
	}
	for i := range r.Nodes {
		if n := &r.Nodes[i]; n.Bill != nil {
			n.Start, n.End, n.SameAs = n.Bill.Start, n.Bill.End, n.Bill.SameAs
		}
	}
	r.Groups = slices.DeleteFunc(r.Groups, func(g group) bool { return g.Last == 0 })
	for i := range r.Groups {
		g := &r.Groups[i]
		if old := g.OldTally; old != nil {
			g.Tally = tally{old.Totals.Cost, int32(old.Totals.ModelCalls), old.Replies, int32(old.Totals.ToolCalls), old.Quotes} //nolint:gosec // A tree's spans are bounded.
		}
	}
}

func migrateRow(r *traceRecord, n tracetree.Ref, live *traces.Trace) (ledger.Row, ledger.Place) {
	old := &r.Nodes[n]
	place := ledger.Place{Seat: live.Tree.SeatOf(n), Model: old.Name}
	row := ledger.Row{Span: old.ID, Node: n, Cost: old.Cost, Usage: pricing.Usage{Input: old.InputTokens, Output: old.OutputTokens}}
	if i := slices.IndexFunc(r.Groups, func(g group) bool { return g.Session.Hash == place.Session.Hash }); i >= 0 {
		place.Service, row.End = r.Groups[i].Service, r.Groups[i].End
	}
	if a := old.Account; a != nil {
		place.Service, place.Resource, row.End = a.Service, loadLabels(a.Resource), a.End
	}
	b := cmp.Or(old.Bill, &bill{Start: row.End, End: row.End})
	row.Start, row.End, row.Recorder, row.Agent, row.Attributes, row.Source = b.Start, b.End, b.Recorder, b.Agent, b.Attributes, b.Source
	// Its sessions were given nothing as guessed, so nothing may be withdrawn as such.
	if row.Source.Guessed() {
		row.Source = pricing.BuiltIn
	}
	if b.Guess != nil {
		live.Book.Guesses = append(live.Book.Guesses, ledger.Guess(*b.Guess))
		row.Guess = int32(len(live.Book.Guesses))
	}
	isCall, pays := live.Tree.StandsFor(n)
	if isCall {
		row.Calls = 1
	}
	isRun := genai.Kind(old.Kind) == genai.Run
	for flag, set := range map[ledger.Flags]bool{
		ledger.Pays: pays, ledger.HasUsage: old.Offers&offersUsage != 0, ledger.Truncated: b.Truncated,
		ledger.Sums: old.Offers&offersSums != 0, ledger.OfRun: isRun, ledger.Auxiliary: old.Offers&offersAuxiliary != 0,
		ledger.Failed: old.Offers&(offersSideCall|offersAuxiliary) == offersSideCall,
	} {
		if set {
			row.Flags |= flag
		}
	}
	if isRun {
		place.Model = ""
	}
	migrateReset(&row, r.Receipts, place.Session)
	return row, place
}

// migrateReset dates a row by the last reset that its receipt knew of. What that had forgiven is the oldest rows.
func migrateReset(row *ledger.Row, receipts []receipt, session *tracetree.Key) {
	i := slices.IndexFunc(receipts, func(r receipt) bool { return r.Session == session.Hash })
	if i < 0 {
		return
	}
	row.Entered = receipts[i].ResetAt
	if cost := row.Totals().Cost; cost > 0 && cost <= receipts[i].Forgiven {
		row.Flags |= ledger.Forgiven
		receipts[i].Forgiven -= cost
	}
}

// migrateEarlyTraces is for a session of 0.1, which kept only its first service.
func migrateEarlyTraces(p *sessionPart, d *session.Data) {
	if len(p.EarlyTraces) == 0 && p.Since != 0 {
		d.EarlyTraces = []session.EarlyTrace{{Service: p.Service, Since: p.Since, Rooted: true}}
	}
}

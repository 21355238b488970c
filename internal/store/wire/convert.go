package wire

import (
	"github.com/otel-runguard/runguard/internal/pricing"
	"github.com/otel-runguard/runguard/internal/state"
)

// each converts a list. A nil one stays nil.
func each[From, To any](list []From, convert func(*From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for i := range list {
		converted[i] = convert(&list[i])
	}
	return converted
}

// optional converts what may be nil.
func optional[From, To any](from *From, convert func(*From) To) *To {
	if from == nil {
		return nil
	}
	return new(convert(from))
}

// eachPointer converts a list of pointers.
func eachPointer[From, To any](list []*From, convert func(*From) To) []*To {
	return each(list, func(from **From) *To { return optional(*from, convert) })
}

func loadPart[Data any](v version, t totals, f []folded, data Data) state.Part[Data] {
	return state.Part[Data]{Version: state.Version{Writer: v.Writer, Seq: v.Seq}, Since: v.Since, Totals: pricing.Totals(t), Folded: each(f, loadFolded), Data: data}
}

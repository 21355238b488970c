package genai

import "cmp"

// Tightest returns the stricter of each limit. Either set may be nil, and neither is changed.
func (l *Limits) Tightest(o *Limits) *Limits {
	if l == nil || o == nil {
		return cmp.Or(l, o)
	}
	both := Limits{
		Budget:             tighter(l.Budget, o.Budget),
		CostDriftRatio:     tighter(l.CostDriftRatio, o.CostDriftRatio),
		ValidationFailures: tighter(l.ValidationFailures, o.ValidationFailures),
		ToolRepeats:        tighter(l.ToolRepeats, o.ToolRepeats),
		MaxDepth:           tighter(l.MaxDepth, o.MaxDepth),
	}
	if both == *l {
		return l
	}
	return new(both)
}

func tighter[T ~int32 | ~int64 | ~float64](a, b T) T {
	if a == 0 || b == 0 {
		return cmp.Or(a, b)
	}
	return min(a, b)
}

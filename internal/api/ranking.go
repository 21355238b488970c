package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/report"
)

// position is a row's place in an order: highest Value first, then by id and scope.
type position struct {
	Value int64  `json:"v"`
	ID    string `json:"i"`
	Scope string `json:"s"`
}

func (p position) compare(o position) int {
	if p.Value != o.Value {
		return cmp.Compare(o.Value, p.Value)
	}
	return cmp.Or(strings.Compare(p.ID, o.ID), strings.Compare(p.Scope, o.Scope))
}

// decodePosition returns nil, which is the first page, for anything but a cursor.
func decodePosition(text string) *position {
	var p position
	if decoded, err := base64.RawURLEncoding.DecodeString(text); err != nil || json.Unmarshal(decoded, &p) != nil {
		return nil
	}
	return &p
}

// order gives a session's position.
type order func(*query.Standing) position

func byCost(s *query.Standing) position      { return position{int64(s.Spend), s.ID, s.Scope} }
func byTotalCost(s *query.Standing) position { return position{int64(s.Totals.Cost), s.ID, s.Scope} }
func byLastSeen(s *query.Standing) position  { return position{s.LastSeen.UnixNano(), s.ID, s.Scope} }
func byLastSpan(s *query.Standing) position  { return position{s.LastSpan.UnixMicro(), s.ID, s.Scope} }
func byLastTrip(s *query.Standing) position  { return position{s.LastTrip.At.UnixNano(), s.ID, s.Scope} }
func byID(s *query.Standing) position        { return position{0, s.ID, s.Scope} }

// excerpt keeps one page of any number of rows, in memory for two. Pages refresh too often to sort them all each time.
type excerpt[T any] struct {
	order func(*T) position
	limit int
	// after is where the page before ended, and cutoff the last kept position once some row has been dropped.
	after, cutoff *position
	kept          []placed[T]
	report.Paging
}

func newExcerpt[T any](limit int, after *position, order func(*T) position) *excerpt[T] {
	return &excerpt[T]{order: order, limit: limit, after: after}
}

func (e *excerpt[T]) add(row *T) {
	e.Total++
	switch at := e.order(row); {
	case e.after != nil && at.compare(*e.after) <= 0:
		e.Before++
	case e.cutoff == nil || at.compare(*e.cutoff) < 0:
		e.kept = append(e.kept, placed[T]{at, *row})
		if len(e.kept) >= 2*e.limit {
			e.trim()
		}
	}
}

func (e *excerpt[T]) trim() {
	slices.SortFunc(e.kept, func(a, b placed[T]) int { return a.compare(b.position) })
	if len(e.kept) > e.limit {
		e.kept, e.cutoff = e.kept[:e.limit], new(e.kept[e.limit-1].position)
	}
}

func (e *excerpt[T]) list() report.List[T] {
	e.trim()
	list := report.List[T]{Paging: e.Paging}
	for i := range e.kept {
		list.Items = append(list.Items, e.kept[i].key)
	}
	if e.cutoff != nil {
		list.Next = cursor{position: *e.cutoff}.String()
	}
	return list
}

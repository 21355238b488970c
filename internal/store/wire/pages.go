package wire

import (
	"errors"

	"github.com/otel-runguard/runguard/internal/ledger"
	"github.com/otel-runguard/runguard/internal/traces"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// firstRowPage is the number of the page with a book's first rows. Those below are the tree's.
const firstRowPage = 1000

// page is a further part of a long trace.
type page struct {
	Nodes   []node   `cbor:"1,keyasint,omitempty"`
	Earlier []uint64 `cbor:"2,keyasint,omitempty"`
	Rows    []row    `cbor:"3,keyasint,omitempty"`
}

func pageOf[T any](all []T, number, size int) []T {
	return all[number*size : min(len(all), (number+1)*size)]
}

func pagesOf(trace *traces.Trace) (numbers []int) {
	for number := range trace.Tree.Pages() {
		numbers = append(numbers, number)
	}
	if len(trace.Tree.Earlier) > tracetree.PageNodes {
		numbers = append(numbers, tracetree.EarlierPage)
	}
	for number := 1; number < trace.Book.Pages(); number++ {
		numbers = append(numbers, firstRowPage+number)
	}
	return numbers
}

// Pages returns the numbers of the records that a trace has beside this one.
func (r *Record) Pages() []int {
	if r.Trace == nil || len(r.Trace.Pages) == 0 {
		return nil
	}
	return r.Trace.Pages[1:]
}

// EditedPage returns one of those records, or nil if it has not changed since it was saved.
func EditedPage(trace *traces.Trace, number int) *Record {
	switch {
	case number >= firstRowPage && trace.Book.Edited(number-firstRowPage):
		return &Record{Page: &page{Rows: each(pageOf(trace.Book.Rows, number-firstRowPage, ledger.PageRows), saveRow)}}
	case number >= firstRowPage || !trace.Tree.Edited(number):
		return nil
	case number == tracetree.EarlierPage:
		return &Record{Page: &page{Earlier: trace.Tree.Earlier}}
	}
	return &Record{Page: &page{Nodes: each(pageOf(trace.Tree.Nodes, number, tracetree.PageNodes), saveNode)}}
}

// AddPage takes the next of a trace's pages, which may be nil if it was not found.
func (r *Record) AddPage(next *Record) error {
	if next == nil || next.Page == nil {
		return errors.New("a page of the trace is missing")
	}
	t := r.Trace
	t.Nodes = append(t.Nodes, next.Page.Nodes...)
	t.Earlier = append(t.Earlier, next.Page.Earlier...)
	if t.Book != nil {
		t.Book.Rows = append(t.Book.Rows, next.Page.Rows...)
	}
	return nil
}

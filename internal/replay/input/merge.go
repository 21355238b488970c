package input

import (
	"cmp"
	"io"
	"iter"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// maxOpen bounds the files that are read side by side.
const maxOpen = 64

// cursor is a file with the time of its next request.
type cursor struct {
	file    *File
	time    pcommon.Timestamp
	request ptrace.Traces
	next    func() (ptrace.Traces, bool)
	stop    func()
}

func byTime(a, b *cursor) int {
	return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.file.Name, b.file.Name))
}

// Read yields the requests of all files. Each file keeps the order of its requests, and files
// that overlap in span time are interleaved, as one collector would have had
// them. Every byte that is taken from a file is also written to progress.
func Read(files []*File, progress io.Writer) iter.Seq2[*File, ptrace.Traces] {
	return func(yield func(*File, ptrace.Traces) bool) {
		waiting := inOrderOfStart(files)
		var open []*cursor
		defer func() {
			for _, c := range open {
				c.stop()
			}
		}()
		advance := func(c *cursor) {
			var more bool
			c.request, more = c.next()
			if more {
				c.time = latestEnd(c.request)
				at, _ := slices.BinarySearchFunc(open, c, byTime)
				open = slices.Insert(open, at, c)
			}
		}
		for len(open)+len(waiting) > 0 {
			if len(waiting) > 0 && (len(open) == 0 || len(open) < maxOpen && waiting[0].time <= open[0].time) {
				c := waiting[0]
				waiting[0], waiting = nil, waiting[1:]
				c.next, c.stop = iter.Pull(c.file.requests(progress))
				advance(c)
				continue
			}
			c := open[0]
			if !yield(c.file, c.request) {
				return
			}
			open = slices.Delete(open, 0, 1)
			advance(c)
		}
	}
}

// inOrderOfStart looks at each file's first request, so that a file need not be open before its time.
func inOrderOfStart(files []*File) (cursors []*cursor) {
	for _, f := range files {
		c := &cursor{file: f}
		// A pipe can be read only once.
		if len(files) > 1 && f.Size >= 0 {
			trial := *f
			for request := range trial.requests(io.Discard) {
				c.time = latestEnd(request)
				break
			}
		}
		cursors = append(cursors, c)
	}
	slices.SortFunc(cursors, byTime)
	return cursors
}

// latestEnd is about when the request was sent.
func latestEnd(request ptrace.Traces) (end pcommon.Timestamp) {
	for _, group := range request.ResourceSpans().All() {
		for _, scoped := range group.ScopeSpans().All() {
			for _, span := range scoped.Spans().All() {
				end = max(end, span.EndTimestamp())
			}
		}
	}
	return end
}

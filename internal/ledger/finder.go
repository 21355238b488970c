package ledger

import (
	"iter"
	"sync"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

// Finder finds a call's duplicate in another trace. That is where an SDK that traces itself puts
// it, and a gateway that starts its own trace. It is safe for concurrent use.
type Finder struct {
	mu        sync.Mutex
	recent    recentCalls
	responses responses
	// batches counts those that had calls, and busy has the ones whose rows may not be in their books yet.
	batches uint32
	busy    map[uint32]chan struct{}
}

// NewFinder returns one whose memory of response ids takes about so many bytes.
func NewFinder(bytes int) *Finder {
	return &Finder{responses: responses{most: max(1, bytes/responseBytes)}, busy: map[uint32]chan struct{}{}}
}

// Pair is two spans in different traces that may be one call.
type Pair struct {
	New, Earlier detect.SpanRef
	// batch is Earlier's.
	batch uint32
}

// Find takes in a batch before any tree does, and returns its pairs once the earlier batches that they name
// have been entered. It marks a span as silent if the other says it all. done must follow the batch's entry.
func (f *Finder) Find(spans iter.Seq2[detect.TraceID, *tracetree.Span]) (pairs []Pair, done func()) {
	pairs, batch, waits := f.add(spans)
	for _, earlier := range waits {
		<-earlier
	}
	return pairs, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		close(f.busy[batch])
		delete(f.busy, batch)
	}
}

func (f *Finder) add(spans iter.Seq2[detect.TraceID, *tracetree.Span]) (pairs []Pair, batch uint32, waits []chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.recent.release(f.recent.added + 1)
	f.batches++
	for trace, span := range spans {
		if span.Kind != genai.ModelCall || span.Refused || span.Presumed || span.Hooked {
			continue
		}
		call, worthALook := f.recent.add(trace, span, f.batches)
		if worthALook {
			pairs = f.recent.match(call, pairs)
		}
		if span.Response != 0 {
			pairs = f.addResponse(call, pairs)
		}
	}
	for _, pair := range pairs {
		if earlier := f.busy[pair.batch]; earlier != nil {
			waits = append(waits, earlier)
		}
	}
	f.busy[f.batches] = make(chan struct{})
	return pairs, f.batches, waits
}

func (f *Finder) addResponse(call *recentCall, pairs []Pair) []Pair {
	span := call.span
	response := newResponse(call.trace, &call.Row, span.Origin.Service)
	response.batch, response.inWords = f.batches, span.Reply.Said != 0
	pairs, toldBefore := f.responses.add(&response, pairs)
	span.Silent = span.Silent || toldBefore
	return pairs
}

// Recall takes in a book that was loaded.
func (f *Finder) Recall(trace detect.TraceID, book *Book) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range book.Rows {
		if row := &book.Rows[i]; row.Response != 0 && !row.is(Sums) {
			f.responses.add(new(newResponse(trace, row, book.placeOf(row).Service)), nil)
		}
	}
}

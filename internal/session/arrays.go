package session

import (
	"sync"
	"unsafe"

	"github.com/otel-runguard/runguard/internal/detect"
)

// largestSpare is the most items in an array that is used again.
const largestSpare = 64

// arrays keeps the arrays of lists that have grown or gone, by capacity. In a
// steady state nothing is then allocated, and a small list never inherits a large array.
type arrays[T any] [largestSpare + 1]sync.Pool

var (
	nodeArrays    arrays[node]
	shareArrays   arrays[share]
	callArrays    arrays[detect.Call]
	turnArrays    arrays[detect.Turn]
	endingArrays  arrays[ending]
	replyArrays   arrays[reply]
	failureArrays arrays[failure]
	streakArrays  arrays[detect.ToolFailure]
	refArrays     arrays[ref]
)

// take returns an empty list.
func (a *arrays[T]) take(capacity int) []T {
	if capacity <= largestSpare {
		// The pool holds a pointer because a slice in an interface would be allocated.
		if first, ok := a[capacity].Get().(*T); ok {
			return unsafe.Slice(first, capacity)[:0]
		}
	}
	return make([]T, 0, capacity)
}

// give takes back a list to which nothing else points.
func (a *arrays[T]) give(list []T) {
	if cap(list) > 0 && cap(list) <= largestSpare {
		clear(list)
		a[cap(list)].Put(unsafe.SliceData(list))
	}
}

// resize moves a list to an array of the given capacity. Pointers into it become invalid.
func (a *arrays[T]) resize(list []T, capacity int) []T {
	moved := append(a.take(capacity), list...)
	a.give(list)
	return moved
}

// extend adds a zero item. Pointers into the list become invalid.
func (a *arrays[T]) extend(list []T) []T {
	if len(list) == cap(list) {
		list = a.resize(list, 2*len(list))
	}
	return list[:len(list)+1]
}

// Package spool sorts more items than fit in memory.
package spool

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/klauspost/compress/snappy"
)

// A spool holds at most this many items in memory, and this many bytes if it knows their size.
const runItems, runBytes = 1 << 15, 16 << 20

// Spool sorts any number of items in bounded memory, as sorted runs in a temporary file.
type Spool[T any] struct {
	Compare func(a, b *T) int
	// Size may be nil if items are small.
	Size func(*T) int

	items []*T
	bytes int
	file  *os.File
	// ends is where each run ends in the file.
	ends []int64
	// err is the first failure to write or read. Items are lost from then on.
	err error
}

// Add keeps the item, which must not change afterwards.
func (s *Spool[T]) Add(item *T) {
	if s.Size != nil {
		s.bytes += s.Size(item)
	}
	s.items = append(s.items, item)
	if len(s.items) < runItems && s.bytes < runBytes {
		return
	}
	if s.err == nil {
		s.err = s.writeRun()
	}
	clear(s.items)
	s.items, s.bytes = s.items[:0], 0
}

func (s *Spool[T]) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "runguard-replay-"); err != nil {
			return err
		}
		// Where an open file can be removed, not even a kill leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	slices.SortFunc(s.items, s.Compare)
	compressed := snappy.NewBufferedWriter(s.file)
	encoder := gob.NewEncoder(compressed)
	for _, item := range s.items {
		if err = encoder.Encode(item); err != nil {
			break
		}
	}
	closeErr := compressed.Close()
	end, seekErr := s.file.Seek(0, io.SeekCurrent)
	s.ends = append(s.ends, end)
	return errors.Join(err, closeErr, seekErr)
}

// Sorted yields every item in order, and can be used more than once.
func (s *Spool[T]) Sorted() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		slices.SortFunc(s.items, s.Compare)
		type run struct {
			head *T
			next func() *T
		}
		// The run with the first item is the last of runs.
		var runs []run
		advance := func(next func() *T) {
			if head := next(); head != nil {
				at, _ := slices.BinarySearchFunc(runs, head, func(r run, head *T) int { return s.Compare(head, r.head) })
				runs = slices.Insert(runs, at, run{head, next})
			}
		}
		advance(readSlice(s.items))
		var start int64
		for _, end := range s.ends {
			advance(s.readRun(start, end))
			start = end
		}
		for len(runs) > 0 {
			first := runs[len(runs)-1]
			runs = runs[:len(runs)-1]
			if !yield(first.head) {
				return
			}
			advance(first.next)
		}
	}
}

func readSlice[T any](items []*T) func() *T {
	return func() (item *T) {
		if len(items) > 0 {
			item, items = items[0], items[1:]
		}
		return item
	}
}

func (s *Spool[T]) readRun(start, end int64) func() *T {
	decoder := gob.NewDecoder(snappy.NewReader(io.NewSectionReader(s.file, start, end-start)))
	return func() *T {
		item := new(T)
		err := decoder.Decode(item)
		if err == nil {
			return item
		}
		if s.err == nil && !errors.Is(err, io.EOF) {
			s.err = err
		}
		return nil
	}
}

// Err reports whether any item was lost.
func (s *Spool[T]) Err() error {
	if s.err == nil {
		return nil
	}
	return fmt.Errorf("cannot use a temporary file (TMPDIR says where it goes): %w", s.err)
}

// Close removes the temporary file.
func (s *Spool[T]) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.items, s.file, s.ends = nil, nil, nil
}

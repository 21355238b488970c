package replay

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

// spoolRun is how many items a spool holds in memory.
const spoolRun = 1 << 15

// spool sorts any number of items in bounded memory, as sorted runs in a temporary file.
type spool[T any] struct {
	compare func(a, b *T) int
	items   []*T
	file    *os.File
	// ends is where each run ends in the file.
	ends []int64
	// err is the first failure to write or read. Items are lost from then on.
	err error
}

func (s *spool[T]) add(item *T) {
	if s.items = append(s.items, item); len(s.items) < spoolRun {
		return
	}
	if s.err == nil {
		s.err = s.writeRun()
	}
	clear(s.items)
	s.items = s.items[:0]
}

func (s *spool[T]) writeRun() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "runguard-replay-"); err != nil {
			return err
		}
		// Where an open file can be removed, not even a kill leaves it behind.
		_ = os.Remove(s.file.Name())
	}
	slices.SortFunc(s.items, s.compare)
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

// sorted yields every item in order, and can be used more than once.
func (s *spool[T]) sorted() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		slices.SortFunc(s.items, s.compare)
		type run struct {
			head *T
			next func() *T
		}
		// The run with the first item is the last of runs.
		var runs []run
		advance := func(next func() *T) {
			if head := next(); head != nil {
				at, _ := slices.BinarySearchFunc(runs, head, func(r run, head *T) int { return s.compare(head, r.head) })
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
			if runs = runs[:len(runs)-1]; !yield(first.head) {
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

func (s *spool[T]) readRun(start, end int64) func() *T {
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

func (s *spool[T]) failure() error {
	if s.err == nil {
		return nil
	}
	return fmt.Errorf("cannot use a temporary file (TMPDIR says where it goes): %w", s.err)
}

func (s *spool[T]) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.items, s.file, s.ends = nil, nil, nil
}

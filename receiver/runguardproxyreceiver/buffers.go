package runguardproxyreceiver

import (
	"errors"
	"io"
	"runtime/debug"
	"sync/atomic"
	"unsafe"
)

const (
	maxBodyBytes     = 64 << 20
	maxBufferedBytes = 128 << 20
	// smallBytes is up to where a buffer may go past the bound by half, so that a few huge bodies do not leave every call unread.
	smallBytes = 64 << 10
)

// buffers bounds the bodies that are in memory, each and together.
type buffers struct {
	largest, most int
	used          atomic.Int64
}

// newBuffers takes no more than a quarter of GOMEMLIMIT.
func newBuffers() *buffers {
	return &buffers{largest: maxBodyBytes, most: int(min(maxBufferedBytes, debug.SetMemoryLimit(-1)/4))}
}

// buffer is bytes that count against the bound until it is freed.
type buffer struct {
	of   *buffers
	data []byte
}

// makeRoom returns why there is no room for so many more bytes, if there is none.
func (b *buffer) makeRoom(more int) gap {
	needed := len(b.data) + more
	switch {
	case needed <= cap(b.data):
		return ""
	case needed > b.of.largest+1:
		return tooLarge
	}
	// One byte more shows whether a body of the largest size has ended.
	size, most := max(needed, min(2*cap(b.data), b.of.largest+1)), b.of.most
	if size <= smallBytes {
		most += most / 2
	}
	added := int64(size - cap(b.data))
	if b.of.used.Add(added) > int64(most) {
		b.of.used.Add(-added)
		return buffersFull
	}
	b.data = append(make([]byte, 0, size), b.data...)
	return ""
}

// readOnce needs room to have been made.
func (b *buffer) readOnce(source io.Reader) error {
	n, err := source.Read(b.data[len(b.data):cap(b.data)])
	b.data = b.data[:len(b.data)+n]
	return err
}

// readAll reads to the end, or as far as there is room. size is what the source says that it has, or -1.
func (b *buffer) readAll(source io.Reader, size int64) (gap, error) {
	// Room for more than this is made only as bytes come.
	const trusted = 1 << 20
	if size > int64(b.of.largest) {
		return tooLarge, nil
	}
	room := int(min(size+1, trusted))
	if size < 0 {
		room = 4 << 10
	}
	for ; ; room = 1 {
		if why := b.makeRoom(room); why != "" {
			return why, nil
		}
		if err := b.readOnce(source); errors.Is(err, io.EOF) {
			return "", nil
		} else if err != nil {
			return "", err
		}
	}
}

// text is valid for as long as the bytes are not changed.
func (b *buffer) text() string { return unsafe.String(unsafe.SliceData(b.data), len(b.data)) }

func (b *buffer) free() {
	if b.data != nil {
		b.of.used.Add(-int64(cap(b.data)))
		b.data = nil
	}
}

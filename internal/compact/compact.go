// Package compact turns values into few bytes and back, for keeping in memory. One list of calls does both,
// so the two cannot disagree. Writing never changes a value, and reading trusts its bytes.
package compact

import (
	"encoding/binary"
	"math"
	"math/bits"
	"reflect"
	"slices"
)

// SizeOf returns the bytes that a T itself takes, unpacked.
func SizeOf[T any]() int { return int(reflect.TypeFor[T]().Size()) }

// A number's first byte is the number itself, or one of these plus a count.
const (
	// withBytes is followed by so many bytes, the lowest first.
	withBytes = 128
	// zeros stands for so many more zeros than one.
	zeros = withBytes + 9
	// again stands for the long number with that index.
	again = 192
)

// Codec either writes the values that it is pointed to, or reads into them.
type Codec struct {
	bytes   []byte
	reading bool
	// zeros is how many have just been written, or are yet to be read.
	zeros int
	// These are the ones so far, and time is the last one.
	long     []uint64
	texts    []string
	pointers []any
	time     int64
	// recalled has where in long a number may be.
	recalled [256]uint8
}

// Reset makes c an empty writer, and keeps its memory.
func (c *Codec) Reset() {
	clear(c.texts)
	clear(c.pointers)
	*c = Codec{bytes: c.bytes[:0], long: c.long[:0], texts: append(c.texts[:0], ""), pointers: append(c.pointers[:0], nil)}
}

// Reader returns a Codec that gives back what was written.
func Reader(written string) *Codec {
	return &Codec{bytes: []byte(written), reading: true, texts: []string{""}, pointers: []any{nil}}
}

// Reading reports whether c is a Reader.
func (c *Codec) Reading() bool { return c.reading }

// Written returns the bytes since Reset.
func (c *Codec) Written() string { return string(c.bytes) }

func (c *Codec) write(n uint64) {
	if n == 0 {
		c.zeros++
		if c.zeros > 1 && c.zeros <= again-zeros {
			c.bytes[len(c.bytes)-1]++
		} else {
			c.bytes, c.zeros = append(c.bytes, zeros), 1
		}
		return
	}
	c.zeros = 0
	if n < withBytes {
		c.bytes = append(c.bytes, byte(n))
	} else if at := int(c.recalled[slotOf(n)]); at < len(c.long) && c.long[at] == n {
		c.bytes = append(c.bytes, byte(again+at))
	} else {
		c.remember(n)
		size := (bits.Len64(n) + 7) / 8
		c.bytes = binary.LittleEndian.AppendUint64(append(c.bytes, byte(withBytes+size)), n)
		c.bytes = c.bytes[:len(c.bytes)-8+size]
	}
}

func (c *Codec) read() (n uint64) {
	if c.zeros > 0 {
		c.zeros--
		return 0
	}
	switch first := int(c.take(1)[0]); {
	case first >= again:
		return c.long[first-again]
	case first >= zeros:
		c.zeros = first - zeros
	case first >= withBytes:
		for i, b := range c.take(first - withBytes) {
			n |= uint64(b) << (8 * i)
		}
		c.remember(n)
	default:
		return uint64(first)
	}
	return n
}

func (c *Codec) remember(n uint64) {
	if again+len(c.long) <= math.MaxUint8 {
		c.recalled[slotOf(n)] = uint8(len(c.long))
		c.long = append(c.long, n)
	}
}

func slotOf(n uint64) uint8 { return uint8(n * 0x9e3779b97f4a7c15 >> 56) }

func (c *Codec) take(size int) (taken []byte) {
	taken, c.bytes = c.bytes[:size], c.bytes[size:]
	return taken
}

// Numbers takes integers. Negative ones take the most room.
func Numbers[T ~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Codec, numbers ...*T) {
	if c.reading {
		for _, n := range numbers {
			*n = T(c.read())
		}
		return
	}
	for _, n := range numbers {
		c.write(uint64(*n))
	}
}

// Times takes times, in fewer bytes the nearer each is to the last.
func (c *Codec) Times(times ...*int64) {
	for _, t := range times {
		step := *t - c.time
		// The sign goes to the lowest bit.
		folded := uint64(step<<1 ^ step>>63)
		Numbers(c, &folded)
		c.time += int64(folded>>1) ^ -int64(folded&1)
		if c.reading {
			*t = c.time
		}
	}
}

// Float takes a float.
func (c *Codec) Float(f *float64) {
	n := math.Float64bits(*f)
	Numbers(c, &n)
	if c.reading {
		*f = math.Float64frombits(n)
	}
}

// Flags takes booleans.
func (c *Codec) Flags(flags ...*bool) {
	for _, flag := range flags {
		switch {
		case c.reading:
			*flag = c.read() != 0
		case *flag:
			c.write(1)
		default:
			c.write(0)
		}
	}
}

// Texts takes strings. One that has come before is only a number.
func (c *Codec) Texts(texts ...*string) {
	for _, text := range texts {
		at, size := place(c.texts, *text), len(*text)
		Numbers(c, &at)
		if at == len(c.texts) {
			Numbers(c, &size)
			if c.reading {
				*text = string(c.take(size))
			} else {
				c.bytes = append(c.bytes, *text...)
			}
			c.texts = append(c.texts, *text)
		} else if c.reading {
			*text = c.texts[at]
		}
	}
}

// Pointer takes one that may be nil. One that has come before is only a number.
func Pointer[T any](c *Codec, pointer **T, fields func(*T)) {
	at := 0
	if *pointer != nil {
		at = place(c.pointers, any(*pointer))
	}
	Numbers(c, &at)
	if at == len(c.pointers) {
		if c.reading {
			*pointer = new(T)
		}
		c.pointers = append(c.pointers, *pointer)
		fields(*pointer)
	} else if c.reading && at > 0 {
		*pointer = c.pointers[at].(*T)
	}
}

// place returns where an item is, or will be once it is appended.
func place[T comparable](list []T, item T) int {
	if at := slices.Index(list, item); at >= 0 {
		return at
	}
	return len(list)
}

// List takes a slice.
func List[S ~[]T, T any](c *Codec, list *S, fields func(*T)) {
	size := len(*list)
	Numbers(c, &size)
	if c.reading && size > 0 {
		*list = make(S, size)
	}
	for i := range *list {
		fields(&(*list)[i])
	}
}

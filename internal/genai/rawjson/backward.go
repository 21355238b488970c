package rawjson

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Tail is the part of a JSON text not yet read. Its methods consume it from the
// end, so that what comes before costs nothing.
type Tail string

// Last drops trailing white space and returns the last byte, or 0 if none is left.
func (t *Tail) Last() byte {
	for len(*t) > 0 {
		if c := (*t)[len(*t)-1]; c > ' ' {
			return c
		}
		*t = (*t)[:len(*t)-1]
	}
	return 0
}

// Take consumes the last byte if it is c.
func (t *Tail) Take(c byte) bool {
	if t.Last() != c {
		return false
	}
	*t = (*t)[:len(*t)-1]
	return true
}

// Value consumes the last value and returns its text, or "" if it has no start.
func (t *Tail) Value() string {
	last := t.Last()
	s := string(*t)
	start := len(s)
	switch last {
	case '"':
		start = stringStart(s, len(s)-1)
	case '}', ']':
		start = nestedStart(s)
	default:
		for start > 0 && !endsLiteral[s[start-1]] {
			start--
		}
	}
	if start < 0 {
		*t = ""
		return ""
	}
	*t = (*t)[:start]
	return s[start:]
}

// Key consumes the key and colon before a value just read, and the comma before
// them. It returns the key still escaped.
func (t *Tail) Key() (key string, ok bool) {
	if !t.Take(':') || t.Last() != '"' {
		return "", false
	}
	s := string(*t)
	start := stringStart(s, len(s)-1)
	if start < 0 {
		return "", false
	}
	*t = (*t)[:start]
	return s[start+1 : len(s)-1], t.Take(',') || t.Last() == '{'
}

// stringStart returns the index of the quote that opens the string closed at
// end, or -1. Every quote inside a string follows a backslash and the opening
// one cannot, so backslashes need no counting.
func stringStart(s string, end int) int {
	const ones, low, high = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080
	text := unsafe.Slice(unsafe.StringData(s), len(s))[:end]
	for len(text) > 8 {
		window := (*[9]byte)(text[len(text)-9:])
		before, word := binary.LittleEndian.Uint64(window[:8]), binary.LittleEndian.Uint64(window[1:])
		// A backslash has bits 2 and 6 set, and nothing that may come before a
		// string has both. This leaves a zero byte for each opening quote.
		word = word ^ ones*'"' | before&(before>>4)&(ones<<2)
		if (word-ones)&^word&high != 0 {
			return len(text) - 1 - bits.LeadingZeros64(^(word&low+low|word|low))/8
		}
		text = text[:len(text)-8]
	}
	for end = len(text) - 1; end >= 0; end-- {
		if text[end] == '"' && (end == 0 || text[end-1] != '\\') {
			break
		}
	}
	return end
}

func nestedStart(s string) int {
	depth := 0
	for i := len(s) - 1; i >= 0; i-- {
		switch s[i] {
		case '"':
			i = stringStart(s, i)
		case '}', ']':
			depth++
		case '{', '[':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return -1
}

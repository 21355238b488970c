package rawjson

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const ones, low, high = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080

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

// nestedStart returns the index of the bracket that opens the object or array
// at the end of s, or -1. It takes eight bytes at a time, last byte lowest.
func nestedStart(s string) int {
	const caseBit, ramp = ones * 0x20, 0x0807060504030201
	text := unsafe.Slice(unsafe.StringData(s), len(s))
	depth, end := 0, len(s)
	var inString uint64
	for end > 8 {
		word := binary.BigEndian.Uint64(text[end-8 : end])
		quotes := bytesEqual(word, '"')
		if inString != 0 && quotes == 0 || quotes&bytesEqual(binary.BigEndian.Uint64(text[end-9:end-1]), '\\') != 0 {
			// A long string is skipped faster by itself, and an escape needs to be looked at.
			end, depth = stepBack(s, end, depth, inString != 0)
			if end < 0 || depth == 0 {
				return end
			}
			inString = 0
			continue
		}
		// Multiplying by ones gives each byte the sum of those up to it.
		inside := (quotes + inString) * ones & ones
		opens, closes := bytesEqual(word|caseBit, '{')&^inside, bytesEqual(word|caseBit, '}')&^inside
		rise := (closes + ones - opens) * ones
		// A byte of this has its high bit while the depth is above zero.
		if above := rise - ramp + ones*uint64(0x7f+min(depth, 9)); above&high != high {
			return end - 1 - bits.TrailingZeros64(^above&high)/8
		}
		depth, inString, end = depth+int(rise>>56)-8, inside>>56, end-8
	}
	for ; end > 0; inString = 0 {
		end, depth = stepBack(s, end, depth, inString != 0)
		if end < 0 || depth == 0 {
			return end
		}
	}
	return -1
}

// stepBack passes the byte before end, or the string that it is in, and returns the new end and depth.
func stepBack(s string, end, depth int, inString bool) (int, int) {
	if inString {
		return stringStart(s, end), depth
	}
	switch s[end-1] {
	case '"':
		return stringStart(s, end-1), depth
	case '}', ']':
		depth++
	case '{', '[':
		depth--
	}
	return end - 1, depth
}

// bytesEqual returns a word with 1 in each byte where word has c.
func bytesEqual(word uint64, c byte) uint64 {
	word ^= ones * uint64(c)
	return ^(word&low + low | word) >> 7 & ones
}

package rawjson

import "math/bits"

// Tail is the part of a JSON text not yet read. Its methods consume it from the
// end, so that what comes before costs nothing.
type Tail string

// Last drops trailing white space and returns the last byte, or 0 if none is left.
func (t *Tail) Last() byte {
	s := *t
	for i := len(s) - 1; i >= 0; i-- {
		if c := s[i]; c > ' ' {
			*t = s[:i+1]
			return c
		}
	}
	*t = ""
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
	*t = Tail(s[:start])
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
	*t = Tail(s[:start])
	return s[start+1 : len(s)-1], t.Take(',') || t.Last() == '{'
}

// stringStart returns the index of the quote that opens the string closed at
// end, or -1. Every quote inside a string follows a backslash and the opening
// one cannot, so backslashes need no counting.
func stringStart(s string, end int) int {
	for ; end > 8; end -= 8 {
		window := s[end-9 : end]
		if found := equalBytes(load(window[1:]), '"') &^ equalBytes(load(window), '\\'); found != 0 {
			return end - 1 - bits.LeadingZeros64(found)/8
		}
	}
	for end--; end >= 0; end-- {
		if s[end] == '"' && (end == 0 || s[end-1] != '\\') {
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

// load reads eight bytes, the first lowest. The compiler makes it one instruction.
func load(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// equalBytes sets the top bit of each byte of word that equals c.
func equalBytes(word uint64, c byte) uint64 {
	const ones, low = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	word ^= ones * uint64(c)
	return ^((word&low + low) | word | low)
}

// Package rawjson finds values in JSON text without decoding or allocating, from
// either end. It does not validate: on valid JSON it agrees with encoding/json,
// and on anything else it stops in linear time.
package rawjson

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"strings"
)

// SkipSpace returns the index of the first byte from i on that is not white space.
func SkipSpace(s string, i int) int {
	for i < len(s) && s[i] <= ' ' {
		i++
	}
	return i
}

// Skip returns the index after the value that starts at i, or -1 if it does not end.
func Skip(s string, i int) int {
	if i >= len(s) {
		return -1
	}
	switch s[i] {
	case '"':
		return skipString(s, i)
	case '{', '[':
		return skipNested(s, i)
	}
	end := i
	for end < len(s) && !endsLiteral[s[end]] {
		end++
	}
	if end == i {
		return -1
	}
	return end
}

var endsLiteral = func() (set [256]bool) {
	for c := range set {
		set[c] = c <= ' ' || strings.ContainsRune(`,:"{}[]`, rune(c))
	}
	return set
}()

func skipString(s string, i int) int {
	// Quotes this near to each other, so many times in a row, are passed faster together.
	const near, times = 16, 4
	for inARow := 0; ; {
		n := strings.IndexByte(s[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		plain := i - 1
		for s[plain] == '\\' {
			plain--
		}
		if (i-plain)%2 == 1 {
			return i + 1
		}
		inARow++
		if n > near {
			inARow = 0
		}
		if inARow >= times {
			i = skipEscapedQuotes(s, i+1) - 1
		}
	}
}

// skipEscapedQuotes is for JSON within a string, where quotes come too often to search for each. It starts after a quote,
// takes eight bytes at a time, and returns the index of one that may end the string, or of where they have become rare.
func skipEscapedQuotes(s string, i int) int {
	const block = 64
	var earlier uint64
	for seen := uint64(1); seen != 0 && i+block <= len(s); i += block {
		seen = 0
		text := s[i : i+block]
		for at := 0; at < block; at += 8 {
			word := binary.LittleEndian.Uint64([]byte(text[at : at+8]))
			quotes, backslashes := bytesEqual(word, '"'), bytesEqual(word, '\\')
			afterOneBackslash := (backslashes<<8 | earlier>>56) &^ (backslashes<<16 | earlier>>48)
			if ends := quotes &^ afterOneBackslash; ends != 0 {
				return i + at + bits.TrailingZeros64(ends)/8
			}
			seen, earlier = seen|quotes, backslashes
		}
	}
	return i
}

func skipNested(s string, i int) int {
	for depth := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			i = skipString(s, i) - 1
			if i < 0 {
				return -1
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// Members yields each key of an object, still escaped, with its value's text.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for i, lead := 0, byte('{'); ; lead = ',' {
			var key, value string
			key, i = next(object, i, lead)
			if !IsString(key) {
				return
			}
			value, i = next(object, i, ':')
			if value == "" || !yield(Inner(key), value) {
				return
			}
		}
	}
}

// Elements yields the text of each element of an array.
func Elements(array string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, lead := 0, byte('['); ; lead = ',' {
			var value string
			value, i = next(array, i, lead)
			if value == "" || !yield(value) {
				return
			}
		}
	}
}

// next returns the value after the punctuation at i, or "" if either is missing.
func next(s string, i int, punctuation byte) (value string, end int) {
	i = SkipSpace(s, i)
	if i == len(s) || s[i] != punctuation {
		return "", i
	}
	i = SkipSpace(s, i+1)
	end = Skip(s, i)
	if end < 0 {
		return "", i
	}
	return s[i:end], end
}

// Get returns the text of the value at a path of keys, or "" if there is none.
func Get(object string, path ...string) string {
	for _, want := range path {
		found := ""
		for key, value := range Members(object) {
			if key == want {
				found = value
				break
			}
		}
		object = found
	}
	return object
}

// Without returns the members of an object but for one, with commas between them and no braces.
func Without(object, name string) string {
	var rest []string
	for key, value := range Members(object) {
		if key != name {
			rest = append(rest, `"`+key+`":`+value)
		}
	}
	return strings.Join(rest, ",")
}

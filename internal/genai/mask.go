package genai

import (
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// maxMaskedBytes is how much of an error text is masked. The rest counts as it is.
	maxMaskedBytes = 16 << 10
	// maxMasks and maxMaskBytes bound the argument values looked for in it.
	maxMasks     = 32
	maxMaskBytes = 1 << 10
)

// addMask notes an argument value, which an error text may echo.
func (s *scratch) addMask(value string) {
	if value != "" && len(value) <= maxMaskBytes && len(s.masks) < maxMasks {
		s.masks = append(s.masks, value)
	}
}

// digestError digests an error text with its UUIDs, timestamps and the noted
// argument values masked.
func (s *scratch) digestError(text string) Digest {
	text = strings.TrimSpace(text)
	head := text[:min(len(text), maxMaskedBytes)]
	var opensMask [256]bool
	for _, mask := range s.masks {
		opensMask[mask[0]] = true
	}
	var hash uint64
	kept, inWord := 0, false
	for i := 0; i < len(head); i++ {
		c := head[i]
		follows := inWord
		inWord = isWordByte[c]
		if !opensMask[c] && !isDigit(c) && c != '-' || follows && inWord {
			continue
		}
		start, size := i, 0
		if opensMask[c] {
			size = s.maskLen(head[i:])
		}
		// A UUID is found by its first dash, since it may follow a prefix, as in req_0a1b2c3d-...
		if first := i - len("00000000"); c == '-' && first >= kept && fits(head[first:], uuidShape) {
			start, size = first, len(uuidShape)
		} else if isDigit(c) {
			size = max(size, timestampLen(head[i:]), epochLen(head[i:wordEnd(head, i)]))
		}
		if size > 0 {
			hash = chain(hash, xxh3.HashString(head[kept:start]))
			kept, inWord = start+size, false
			i = kept - 1
		}
	}
	return nonZero(chain(hash, xxh3.HashString(text[kept:])))
}

// maskLen returns the length of the longest noted value that opens the text as whole words.
func (s *scratch) maskLen(text string) (longest int) {
	for _, mask := range s.masks {
		n := len(mask)
		if n > longest && strings.HasPrefix(text, mask) && (n == len(text) || !isWordByte[text[n]] || !isWordByte[text[n-1]]) {
			longest = n
		}
	}
	return longest
}

const uuidShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

// fits reports whether a text opens with a shape, in which 0 is any digit and x any hex digit.
func fits(text, shape string) bool {
	if len(text) < len(shape) {
		return false
	}
	for i := range len(shape) {
		c, want := text[i], shape[i]
		if want != '0' && want != 'x' {
			if c != want {
				return false
			}
		} else if !isDigit(c) && (want == '0' || c|0x20-'a' > 'f'-'a') {
			return false
		}
	}
	return true
}

// timestampLen returns the length of the date and time, or the time with
// seconds, that opens a text. A date alone is not a timestamp: it is usually
// what the call is about.
func timestampLen(text string) int {
	if len(text) < len("00:00:00") || text[2] != ':' && text[4] != '-' && text[4] != '/' {
		return 0
	}
	n := 0
	take := func(shape string) bool {
		if !fits(text[n:], shape) {
			return false
		}
		n += len(shape)
		return true
	}
	switch {
	case take("0000-00-00T00:00") || take("0000-00-00 00:00") || take("0000/00/00 00:00"):
		take(":00")
	case !take("00:00:00"):
		return 0
	}
	if take(".0") || take(",000") {
		for n < len(text) && isDigit(text[n]) {
			n++
		}
	}
	_ = take("Z") || take("+00:00") || take("-00:00") || take("+0000") || take("-0000")
	return n
}

// epochLen returns a word's length if it is a Unix time from 2023 to 2033, in
// seconds or milliseconds.
func epochLen(word string) int {
	if (len(word) == 10 || len(word) == 13) && word[:2] >= "17" && word[:2] <= "19" && fits(word, "0000000000000"[:len(word)]) {
		return len(word)
	}
	return 0
}

// withoutStack returns an error text up to its stack trace. Of a Python
// traceback, where the error comes last, it returns that error.
func withoutStack(text string) string {
	if i := strings.LastIndex(text, "\n  File \""); i >= 0 {
		rest := text[i+1:]
		for strings.HasPrefix(rest, " ") {
			_, rest, _ = strings.Cut(rest, "\n")
		}
		if rest != "" {
			return rest
		}
	}
	return withoutFrames(text)
}

// withoutFrames returns a text up to its first JavaScript, Java or .NET stack frame.
func withoutFrames(text string) string {
	for _, frame := range [...]string{"\n    at ", "\n\tat ", "\n   at "} {
		text, _, _ = strings.Cut(text, frame)
	}
	return text
}

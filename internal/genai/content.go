package genai

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

func digestOf(text string) Digest { return nonZero(xxh3.HashString(text)) }

func nonZero(hash uint64) Digest { return Digest(max(hash, 1)) }

func markOf(hash uint64) Mark { return Mark(max(uint32(hash), 1)) }

// isPlaceholder reports whether a text is what a redactor leaves in place of content.
func isPlaceholder(text string) bool {
	const longest = 96
	if text == "" || len(text) > longest {
		return false
	}
	switch text[0] {
	case '[', '<', '_', '*', '"':
	default:
		return len(text) == len("redacted") && strings.EqualFold(text, "redacted")
	}
	text = strings.Trim(text, `"`)
	word := strings.Trim(text, "[]<>_* ")
	if word == "" {
		return strings.HasPrefix(text, "***")
	}
	if hasPrefixFold(word, "redacted") || hasPrefixFold(word, "scrubbed due to") {
		// Text after the placeholder is content.
		return !isWordByte[text[len(text)-1]] || text[len(text)-1] == '_' || len(word) == len("redacted")
	}
	if len(word) == len(text) {
		return false
	}
	for _, known := range [...]string{"scrubbed", "filtered", "masked", "hidden", "omitted", "removed", "elided", "not specified"} {
		if strings.EqualFold(word, known) {
			return true
		}
	}
	return false
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// saysTruncated reports whether a text ends in a note such as "[truncated]".
func saysTruncated(text string) bool {
	const longestNote = 40
	if text == "" || text[len(text)-1] != ']' && text[len(text)-1] != '>' && text[len(text)-1] != ')' {
		return false
	}
	end := text[max(0, len(text)-longestNote):]
	note := end[strings.LastIndexAny(end, "[<(")+1:]
	return len(note) < len(end) && !strings.Contains(note, `"`) &&
		(strings.Contains(note, "truncated") || strings.Contains(note, "TRUNCATED"))
}

// isWhole reports whether a text is the content itself, neither redacted nor
// cut short. An SDK's length limit leaves no mark, so a cut shows as JSON that
// does not close, or as text whose length is a limit's.
func (r *reading) isWhole(text string) bool {
	if isPlaceholder(text) || saysTruncated(text) {
		return false
	}
	const shortestLimit = 16
	end := rawjson.Tail(text)
	last := end.Last()
	if opensJSON(text) {
		// Checking every bracket costs more than all the rest, so it waits for a reason.
		if (last == '}' || last == ']') && !isUsualLimit(len(text)) {
			return true
		}
		return rawjson.Skip(text, rawjson.SkipSpace(text, 0)) >= 0 || endsInDigest(text)
	}
	if len(text) < shortestLimit {
		return true
	}
	length := characters(text)
	return (!isUsualLimit(length) || r.hasTextLongerThan(length)) && !r.cutsJSONAt(length) || endsInDigest(text)
}

// endsInDigest reports whether a shortened text ends in a hash of the whole,
// which keeps different texts apart.
func endsInDigest(text string) bool {
	const longestNote = 80
	return strings.HasSuffix(text, "]") && strings.Contains(text[max(0, len(text)-longestNote):], "[sha256:")
}

// opensJSON tells the start of an object or array from that of "[INFO] ready".
func opensJSON(text string) bool {
	i := rawjson.SkipSpace(text, 0)
	if i == len(text) || text[i] != '{' && text[i] != '[' {
		return false
	}
	i = rawjson.SkipSpace(text, i+1)
	return i == len(text) || strings.IndexByte(`"'{[]}-0123456789`, text[i]) >= 0
}

// isUsualLimit reports whether a length is one that people set as a limit.
func isUsualLimit(n int) bool {
	powerOfTwo := func(n int) bool { return n&(n-1) == 0 }
	return n >= 100 && (n == 100 || n == 200 || n%250 == 0 || powerOfTwo(n) || n >= 255 && powerOfTwo(n+1))
}

// hasTextLongerThan reports whether some attribute shows that the SDK's limit is above this many characters.
func (r *reading) hasTextLongerThan(length int) bool {
	for _, value := range r.span.Attributes().All() {
		if text := value.Str(); len(text) > length && characters(text) > length {
			return true
		}
	}
	return false
}

// cutsJSONAt reports whether some attribute of the span is JSON that stops
// short at this length, which gives away the SDK's limit.
func (r *reading) cutsJSONAt(length int) bool {
	for _, value := range r.span.Attributes().All() {
		if text := value.Str(); len(text) == length && opensJSON(text) && rawjson.Skip(text, 0) < 0 {
			return true
		}
	}
	return false
}

// characters counts a text's characters, as SDK limits do.
func characters(text string) int {
	const stride, topBits = 32, 0x8080808080808080
	rest := unsafe.Slice(unsafe.StringData(text), len(text))
	for ; len(rest) >= stride; rest = rest[stride:] {
		order := binary.LittleEndian
		if (order.Uint64(rest)|order.Uint64(rest[8:])|order.Uint64(rest[16:])|order.Uint64(rest[24:]))&topBits != 0 {
			break
		}
	}
	ascii := len(text) - len(rest)
	return ascii + utf8.RuneCountInString(text[ascii:])
}

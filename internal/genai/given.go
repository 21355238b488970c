package genai

import "github.com/otel-runguard/runguard/internal/genai/rawjson"

// A model call's input repeats the results that tool spans have just given. Hashing one
// to know it again is several times faster than finding its start bracket by bracket.
const (
	maxGiven      = 8
	shortestGiven = 256
)

type givenResult struct {
	size   int
	digest Digest
}

func (s *scratch) noteGiven(result string, digest Digest) {
	if len(result) >= shortestGiven && len(s.given) < maxGiven && (result[0] == '{' || result[0] == '[') {
		s.given = append(s.given, givenResult{len(result), digest})
	}
}

// takeValue is t.Value, but faster on a result that has been given.
func (s *scratch) takeValue(t *rawjson.Tail) string {
	if last := t.Last(); last == '}' || last == ']' {
		for _, given := range s.given {
			start := len(*t) - given.size
			if start < 0 {
				continue
			}
			if before, value := (*t)[:start], string((*t)[start:]); before.Last() == ':' && digestOf(value) == given.digest {
				*t = before
				return value
			}
		}
	}
	return t.Value()
}

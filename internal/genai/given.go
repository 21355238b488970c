package genai

import (
	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// A model call's input repeats the results that tool spans have just given. Knowing one again
// by its size and its two ends is many times faster than finding its start bracket by bracket.
const (
	maxGiven      = 8
	shortestGiven = 256
)

type givenResult struct {
	size int
	ends uint64
}

func endsOf(result string) uint64 {
	const size = 32
	return chain(xxh3.HashString(result[:size]), xxh3.HashString(result[len(result)-size:]))
}

func (s *scratch) noteGiven(result string) {
	if len(result) >= shortestGiven && len(s.given) < maxGiven && (result[0] == '{' || result[0] == '[') {
		s.given = append(s.given, givenResult{len(result), endsOf(result)})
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
			if before, value := (*t)[:start], string((*t)[start:]); before.Last() == ':' && endsOf(value) == given.ends {
				*t = before
				return value
			}
		}
	}
	return t.Value()
}

package genai

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

func TestAGivenResultIsTakenAsAnyValueIs(t *testing.T) {
	rows := func(row string) string { return "[" + strings.Repeat(row+",", shortestGiven) + "{}]" }
	given := rows(`{"a":"]"}`)
	var s scratch
	s.noteGiven(given, digestOf(given))
	for name, text := range map[string]string{
		"the result":                 `{"result":` + given,
		"with spaces":                `{"result": ` + given + " ",
		"another of its length":      `{"result":` + rows(`{"b":"["}`),
		"a longer one":               `{"result":[{"rows":` + given + `}]`,
		"one that only fits":         `{"result":[{"pad":"` + strings.Repeat("x", len(given)-len(`""}]`)) + `"}]`,
		"two with its size and ends": `{"result":` + given[:100] + `1],"b":[` + strings.Repeat(" ", len(given)-211) + given[len(given)-103:],
		"a shorter one":              `{"result":[1]`,
	} {
		fast, plain := rawjson.Tail(text), rawjson.Tail(text)
		assert.Equal(t, plain.Value(), s.takeValue(&fast), name)
		assert.Equal(t, plain.Last(), fast.Last(), name)
		assert.Equal(t, plain, fast, name)
	}
}

package rawjson

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var seeds = []string{
	`{}`, `[]`, `""`, `-1.5e3`, `null`, ` [ 1 , "two" , [3] , {"four" : 4} ] `,
	`{"a":"ends in a backslash\\","b":"\"quoted\" \\\" and ]} inside","c":{"d":[true,false]}}`,
	"{\n\t\"a long key, past one word\":\r\n\"\\\\\\\\\"\n}", `["\ud83d\ude00 \ud83d \u00e9\/\b\f\n\r\t", "é#\"#"]`,
	`[[[[[[[[[[[[{"a":[]}]]]]]]]]]]],{"]":"[[[[[[[[[[[[[[[[[[","b":["\\",{"c":"\"}"}],"d":[{"id":1},{"id":2}]}]`,
	`{"a":"cut`, `["a",`, `"\`, `}{`, `"\u12"`, "[\"\xff\"]", strings.Repeat("[", 200),
}

func addSeeds(f *testing.F) {
	for _, seed := range seeds {
		f.Add(seed)
	}
}

// items splits an array or object with encoding/json: elements, or keys and values in turn.
func items(t *testing.T, text string) (list []string) {
	decoder := json.NewDecoder(strings.NewReader(text))
	opening, err := decoder.Token()
	require.NoError(t, err)
	for decoder.More() {
		if opening == json.Delim('{') {
			key, err := decoder.Token()
			require.NoError(t, err)
			list = append(list, key.(string))
		}
		var value json.RawMessage
		require.NoError(t, decoder.Decode(&value))
		list = append(list, string(value))
	}
	return list
}

func isContainer(text string) bool {
	return json.Valid([]byte(text)) && utf8.ValidString(text) && strings.ContainsAny(strings.TrimSpace(text)[:1], "[{")
}

func unescape(inner string) string { return string(AppendUnescaped(nil, inner)) }

func FuzzForward(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		got := slices.Collect(Elements(text))
		for key, value := range Members(text) {
			got = append(got, unescape(key), value)
		}
		end := Skip(text, SkipSpace(text, 0))
		if isContainer(text) {
			assert.Equal(t, items(t, text), got)
			assert.Empty(t, strings.TrimSpace(text[end:]))
		}
	})
}

func FuzzBackward(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text string) {
		var got []string
		tail := Tail(text)
		isObject := tail.Take('}')
		for more := isObject || tail.Take(']'); more; {
			value := tail.Value()
			if value == "" {
				break
			}
			got = append(got, value)
			if isObject {
				var key string
				key, more = tail.Key()
				got = append(got, unescape(key))
			} else {
				more = tail.Take(',')
			}
		}
		if isContainer(text) {
			slices.Reverse(got)
			assert.Equal(t, items(t, text), got)
		}
	})
}

func FuzzStrings(f *testing.F) {
	addSeeds(f)
	f.Add(`\ud83d\ude00 \ud83d\u0041 \ude00 \/\b\f\n\r\t\\`)
	f.Fuzz(func(t *testing.T, text string) {
		unescaped, quoted := unescape(text), AppendQuoted(nil, text)
		assert.Equal(t, text, unescape(Inner(string(quoted))))
		assert.True(t, json.Valid(quoted))
		var want string
		if utf8.ValidString(text) && json.Unmarshal([]byte(`"`+text+`"`), &want) == nil {
			assert.Equal(t, want, unescaped)
		}
	})
}

func TestAStringFullOfQuotesEndsWhereItDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{`\"`, `\"`, `\"`, `\\`, `a`, `é`, `word`, strings.Repeat("a", 70)}
	for range 5000 {
		text := `"`
		for range random.IntN(60) {
			text += pieces[random.IntN(len(pieces))]
		}
		require.Equal(t, len(text)+1, Skip(text+`",`+strings.Repeat(`"\"",`, random.IntN(20)), 0), text)
		require.Equal(t, -1, Skip(text, 0), text)
	}
}

func TestGet(t *testing.T) {
	const object = `{"x": {"b": 0}, "a": {"b": [1]}}`
	assert.Equal(t, "[1]", Get(object, "a", "b"))
	assert.Empty(t, Get(object, "b"))
	assert.Empty(t, Get(object, "a", "b", "c"))
}

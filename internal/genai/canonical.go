package genai

import (
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// Arguments that are larger or deeper than this are compared as bytes.
const (
	maxCanonicalBytes = 64 << 10
	maxCanonicalDepth = 32
)

// Each kind of value starts from its own constant, so that "1" is not 1 and {} is not [].
const (
	stringSeed  = 0xa0761d6478bd642f
	literalSeed = 0xe7037ed1a0b428db
	arraySeed   = 0x8ebc6af09c88c6e3
	objectSeed  = 0x589965cc75374cc3
)

// chain combines two hashes, in order.
func chain(first, second uint64) uint64 {
	high, low := bits.Mul64(first^stringSeed, second^literalSeed)
	return high ^ low
}

// canonicalizer hashes JSON in one pass, ignoring key order, spacing, escapes,
// the padding of strings, the spelling of numbers and volatile keys.
type canonicalizer struct {
	*scratch
	volatileKeys []string
	// collect gathers the words and values, which only a failed call needs.
	collect bool

	text string
	at   int
	// invalid is set when the text is not JSON or is too deep, and withheld when
	// a string in it was redacted or cut.
	invalid, withheld bool
}

func (c *canonicalizer) hash(text string) (hash uint64, ok bool) {
	c.text, c.at = text, 0
	hash = c.value(maxCanonicalDepth)
	return hash, !c.invalid && rawjson.SkipSpace(text, c.at) == len(text)
}

func (c *canonicalizer) take(punctuation byte) bool {
	c.at = rawjson.SkipSpace(c.text, c.at)
	if c.at == len(c.text) || c.text[c.at] != punctuation {
		return false
	}
	c.at++
	return true
}

// token consumes the next value whole.
func (c *canonicalizer) token() string {
	start := rawjson.SkipSpace(c.text, c.at)
	end := rawjson.Skip(c.text, start)
	if end < 0 {
		c.invalid = true
		return ""
	}
	c.at = end
	return c.text[start:end]
}

func (c *canonicalizer) value(depth int) uint64 {
	switch {
	case depth < 0:
		c.invalid = true
		return 0
	case c.take('{'):
		return c.object(depth)
	case c.take('['):
		return c.array(depth)
	}
	token := c.token()
	if rawjson.IsString(token) {
		return c.str(c.decode(token))
	}
	return c.literal(token)
}

func (c *canonicalizer) object(depth int) uint64 {
	// A sum does not depend on the order of its terms.
	var sum uint64
	for first := true; !c.invalid && !c.take('}'); first = false {
		separated := first || c.take(',')
		token := c.token()
		if !separated || !rawjson.IsString(token) || !c.take(':') {
			c.invalid = true
			break
		}
		key := c.decode(token)
		if slices.Contains(c.volatileKeys, key) {
			if value := c.token(); c.collect {
				c.addMask(c.decode(value))
			}
			continue
		}
		if c.collect {
			c.addWords(key)
		}
		sum += chain(xxh3.HashString(key), c.value(depth-1))
	}
	return chain(objectSeed, sum)
}

func (c *canonicalizer) array(depth int) uint64 {
	hash := uint64(arraySeed)
	for first := true; !c.invalid && !c.take(']'); first = false {
		if !first && !c.take(',') {
			c.invalid = true
			break
		}
		hash = chain(hash, c.value(depth-1))
	}
	return hash
}

func (c *canonicalizer) str(text string) uint64 {
	text = strings.TrimSpace(text)
	c.withheld = c.withheld || isPlaceholder(text) || saysTruncated(text)
	if c.collect {
		c.addWords(text)
		c.addMask(text)
	}
	return xxh3.HashString(text)
}

func (c *canonicalizer) literal(token string) uint64 {
	switch {
	case token == "true" || token == "false" || token == "null":
	case token != "" && (token[0] == '-' || isDigit(token[0])):
		token = c.decimal(token)
		if c.collect {
			c.addMask(token)
		}
	default:
		c.invalid = true
	}
	if c.collect {
		c.addWords(token)
	}
	return xxh3.HashString(token) ^ literalSeed
}

// decimal spells a number without an exponent or trailing zeros. Long integers
// keep every digit, since they are often ids.
func (c *canonicalizer) decimal(number string) string {
	fraction := false
	for i := range len(number) {
		switch number[i] {
		case '.':
			fraction = true
		case 'e', 'E':
			f, err := strconv.ParseFloat(number, 64)
			if err != nil {
				return number
			}
			start := len(c.arena)
			c.arena = strconv.AppendFloat(c.arena, f, 'f', -1, 64)
			return c.since(start)
		}
	}
	if fraction {
		return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	return number
}

// digestArguments returns zero for arguments that were redacted or cut. With
// collect, it leaves their words and values in scratch space.
func (r *reading) digestArguments(text string, collect bool) Digest {
	if text == "" {
		// Some models send nothing for a tool that takes nothing.
		text = "{}"
	}
	if len(text) <= maxCanonicalBytes {
		if rawjson.IsString(text) && rawjson.Skip(text, 0) == len(text) {
			text = r.decode(text)
		}
		c := canonicalizer{scratch: &r.scratch, volatileKeys: r.scope.volatileKeys, collect: collect}
		if hash, ok := c.hash(text); ok {
			if c.withheld {
				return 0
			}
			return nonZero(hash)
		}
		r.forgetArguments()
	}
	if !r.isWhole(text) || opensJSON(text) && rawjson.Skip(text, rawjson.SkipSpace(text, 0)) < 0 {
		return 0
	}
	text = strings.TrimSpace(text)
	if collect && len(text) <= maxCanonicalBytes {
		r.addWords(text)
		r.addMask(text)
	}
	return digestOf(text)
}

func (s *scratch) forgetArguments() {
	s.hashes, s.masks = s.hashes[:0], emptied(s.masks)
}

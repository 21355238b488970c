package genai

import (
	"iter"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// maxWords is the size of a full sketch.
const maxWords = 96

var isWordByte = func() (set [256]bool) {
	for c := range set {
		set[c] = c >= 0x80 || c == '_' || isDigit(byte(c)) || 'a' <= c|0x20 && c|0x20 <= 'z'
	}
	return set
}()

func isDigit(c byte) bool { return c-'0' <= 9 }

func wordEnd(text string, i int) int {
	for i < len(text) && isWordByte[text[i]] {
		i++
	}
	return i
}

func eachWord(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(text); i++ {
			if start := i; isWordByte[text[i]] {
				i = wordEnd(text, i)
				if !yield(text[start:i]) {
					return
				}
			}
		}
	}
}

// wordingOf digests the words of a call's arguments in any order. Long ones are
// a file's content more than a query, and stand for themselves.
func wordingOf(text string, arguments Digest) Mark {
	const longest = 512
	if arguments == 0 {
		return 0
	}
	if len(text) > longest {
		return markOf(uint64(arguments))
	}
	return markOf(uint64(sumOfWords(text)))
}

// sumOfWords digests a text's words in any order. That of two texts together is the sum of theirs.
func sumOfWords(text string) (sum uint32) {
	for word := range eachWord(text) {
		sum += uint32(xxh3.HashString(word))
	}
	return sum
}

// addWords hashes the words of a text, leaving out timestamps.
func (s *scratch) addWords(text string) {
	for i := 0; i < len(text); {
		if !isWordByte[text[i]] {
			i++
		} else if n := timestampLen(text[i:]); n > 0 {
			i += n
		} else {
			end := wordEnd(text, i)
			s.hashes = append(s.hashes, uint32(xxh3.HashString(text[i:end])))
			i = end
		}
	}
}

// sketch returns the words added so far. Arguments without any get their digest
// as the only one, so that they match themselves alone.
func (s *scratch) sketch(arguments Digest) *Words {
	if len(s.hashes) == 0 {
		return &Words{uint32(arguments)}
	}
	slices.Sort(s.hashes)
	distinct := slices.Compact(s.hashes)
	recent := &s.sketches[arguments%Digest(len(s.sketches))]
	if smallest := distinct[:min(len(distinct), maxWords)]; *recent == nil || !slices.Equal(**recent, smallest) {
		*recent = new(Words(slices.Clone(smallest)))
	}
	return *recent
}

// Similarity returns the Jaccard index of two texts' words: exact while both
// have fewer than a full sketch, and estimated beyond. It is 0 if either is empty.
func (w Words) Similarity(other Words) float64 {
	// A full sketch says nothing about hashes above its last.
	known := min(w.knownUpTo(), other.knownUpTo())
	shared, all := 0, 0
	for {
		inFirst, inSecond := len(w) > 0 && w[0] <= known, len(other) > 0 && other[0] <= known
		switch {
		case !inFirst && !inSecond:
			return float64(shared) / float64(max(all, 1))
		case inFirst && inSecond && w[0] == other[0]:
			shared++
			w, other = w[1:], other[1:]
		case !inSecond || inFirst && w[0] < other[0]:
			w = w[1:]
		default:
			other = other[1:]
		}
		all++
	}
}

func (w Words) knownUpTo() uint32 {
	if len(w) < maxWords {
		return math.MaxUint32
	}
	return w[len(w)-1]
}

package genai

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	sketchSize = 32
	// maxSketchedBytes is how much of a text is read for its words.
	maxSketchedBytes = 2 << 10
)

// Sketch is the smallest hashes of a text's distinct words, in ascending order
// and followed by zeros. Texts that share a word agree on whether to sample it.
type Sketch [sketchSize]uint16

func (s *Sketch) hashes() []uint16 {
	if n := slices.Index(s[:], 0); n >= 0 {
		return s[:n]
	}
	return s[:]
}

// add adds the words at the start of a text, and returns their sumOfWords.
func (s *Sketch) add(text string) (sum uint32) {
	n := len(s.hashes())
	for word := range eachWord(text[:min(len(text), maxSketchedBytes)]) {
		whole := xxh3.HashString(word)
		sum += uint32(whole)
		hash := max(uint16(whole), 1)
		if n == sketchSize && hash >= s[n-1] {
			continue
		}
		if at, known := slices.BinarySearch(s[:n], hash); !known {
			n = min(n+1, sketchSize)
			copy(s[at+1:n], s[at:])
			s[at] = hash
		}
	}
	return sum
}

// addSpread adds words from all over a long text. It returns the sumOfWords of a short one, and otherwise zero.
func (s *Sketch) addSpread(text string) (sum uint32) {
	const pieces = 4
	if len(text) <= maxSketchedBytes {
		return s.add(text)
	}
	size := maxSketchedBytes / pieces
	for i := range pieces {
		start := (len(text) - size) * i / (pieces - 1)
		piece := text[start : start+size]
		// Half a word would be a new one.
		end := len(piece)
		for end > 0 && isWordByte[piece[end-1]] {
			end--
		}
		s.add(piece[min(wordEnd(piece, 0), end):end])
	}
	return 0
}

// Novelty returns the share of the words that none of the others has. It is 0 without words.
func (s *Sketch) Novelty(others []*Sketch) float64 {
	words, fresh := s.hashes(), 0
	for _, word := range words {
		if !slices.ContainsFunc(others, func(o *Sketch) bool { return slices.Contains(o[:], word) }) {
			fresh++
		}
	}
	return float64(fresh) / float64(max(len(words), 1))
}

// Within reports whether the other text has all of these words, as far as the two sketches can tell.
func (s *Sketch) Within(other *Sketch) bool {
	known := uint16(math.MaxUint16)
	if other[sketchSize-1] != 0 {
		known = other[sketchSize-1]
	}
	compared := 0
	for _, word := range s.hashes() {
		if word > known {
			break
		}
		if !slices.Contains(other[:], word) {
			return false
		}
		compared++
	}
	return compared > 0
}

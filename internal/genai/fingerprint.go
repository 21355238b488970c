package genai

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// A long table would cost more than the rest of its span, and noise sits in
// headers and footers. So the numbers between these count as they are.
const (
	firstNumbers = 24
	lastNumbers  = 8
)

// fingerprintOf digests a text without its noise. All noise has digits, so it goes from one to the next.
func fingerprintOf(text string) Fingerprint {
	var masked, digitless uint64
	kept := 0
	// What follows is the hash of the content that was cut off.
	end := len(text)
	if endsInDigest(text) {
		end = strings.LastIndexByte(text, '[')
	}
	for at, n := 0, 0; ; n++ {
		if n == firstNumbers {
			at = startOfLastNumbers(text[:end], at)
		}
		at = nextDigit(text[:end], at)
		if at == end {
			break
		}
		start, stop, noise := numberAt(text[:end], kept, at)
		between := xxh3.HashString(text[kept:start])
		masked, digitless = chain(masked, between), chain(digitless, between)
		if !noise {
			masked = chain(masked, xxh3.HashString(text[start:stop]))
		}
		kept, at = stop, stop
	}
	rest := xxh3.HashString(text[kept:])
	return Fingerprint{Masked: markOf(chain(masked, rest)), Digitless: markOf(chain(digitless, rest))}
}

// nextDigit returns the index of the first digit from i on, or the text's length.
func nextDigit(text string, i int) int {
	const ones, topBits = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		s := text[i : i+8]
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// A digit's byte is now under 10.
		word ^= ones * '0'
		if digits := (word - ones*10) &^ word & topBits; digits != 0 {
			return i + bits.TrailingZeros64(digits)/8
		}
	}
	for i < len(text) && !isDigit(text[i]) {
		i++
	}
	return i
}

// startOfLastNumbers counts words and not bytes, so that it finds the same place in texts whose noise differs in length.
func startOfLastNumbers(text string, from int) int {
	i := len(text)
	for n := 0; i > from && n < lastNumbers; i-- {
		if isDigit(text[i-1]) {
			for n++; i-1 > from && (isAlphanumeric(text[i-2]) || text[i-2] == '-' || text[i-2] == '.' || text[i-2] == ':'); {
				i--
			}
		}
	}
	return i
}

// uuidGroups is where a UUID's first groups start. Its first digit is in the third at the latest, which opens with the version.
var uuidGroups = [...]int{0, len("00000000-"), len("00000000-0000-")}

// numberAt returns the bounds of the number, id or time whose first digit is at the index, and whether it is noise.
func numberAt(text string, from, at int) (start, end int, noise bool) {
	for start = at; start > from && isAlphanumeric(text[start-1]); {
		start--
	}
	for end = at; end < len(text) && isAlphanumeric(text[end]); {
		end++
	}
	word := text[start:end]
	if len(word) < shortestHex && start == at && end < len(text) && endsPlainNumber[text[end]] && allDigits(word) {
		// Most numbers are such, and none of the other kinds of noise is.
		return at, end, isNoisyLabel(text[from:at])
	}
	for before := 0; before < len(uuidGroups) && strings.HasPrefix(text[end:], "-"); before++ {
		if first := start - uuidGroups[before]; first >= from && fits(text[first:], uuidShape) {
			return first, first + len(uuidShape), true
		}
	}
	if n := timestampLen(text[at:]); n > 0 {
		return at, at + n, true
	}
	if isRandom(word) || epochLen(word) > 0 && !strings.HasPrefix(text[end:], ".") {
		return start, end, true
	}
	for end = at; end < len(text) && (isDigit(text[end]) || text[end] == '.' && end+1 < len(text) && isDigit(text[end+1])); {
		end++
	}
	if unit := unitLen(text[end:]); unit > 0 && start == at {
		return at, end + unit, true
	}
	if isNoisyLabel(text[from:start]) {
		return start, max(end, start+len(word)), true
	}
	return at, end, epochLen(word) > 0
}

const shortestHex, shortestMixed = 6, 10

// endsPlainNumber is set for bytes that start no unit and join no parts of an id or a time.
var endsPlainNumber = [256]bool{',': true, '}': true, ']': true, '"': true, '\\': true, '\n': true}

func allDigits(word string) bool {
	for i := range len(word) {
		if !isDigit(word[i]) {
			return false
		}
	}
	return true
}

func isLetter(c byte) bool { return c|0x20-'a' <= 'z'-'a' }

func isAlphanumeric(c byte) bool { return isDigit(c) || isLetter(c) }

// isRandom reports whether a word that has a digit looks generated, as 4d1db7 and HGn16KZh9o do and report2024 does not.
func isRandom(word string) bool {
	if len(word) < shortestHex {
		return false
	}
	hex, letters, changes := true, false, 0
	for i := range len(word) {
		c := word[i]
		hex, letters = hex && (isDigit(c) || c|0x20 <= 'f'), letters || !isDigit(c)
		if i > 0 && isDigit(c) != isDigit(word[i-1]) {
			changes++
		}
	}
	return hex && letters || len(word) >= shortestMixed && changes >= 3 || len(word) >= 2*shortestMixed && letters
}

// unitLen returns the length of the unit of time that opens a text, with a space before it.
func unitLen(text string) int {
	start := 0
	if strings.HasPrefix(text, " ") {
		start = 1
	}
	end := start
	for end < len(text) && (isLetter(text[end]) || text[end] >= 0x80) {
		end++
	}
	switch text[start:end] {
	case "ns", "us", "µs", "ms", "s", "sec", "secs", "second", "seconds", "millisecond", "milliseconds":
		return end
	}
	return 0
}

// isNoisyLabel reports whether a text ends in a name for an id, a time or a count of tokens, and the punctuation before its value.
func isNoisyLabel(text string) bool {
	const mostPunctuation = 8
	end := len(text)
	// An id may have a prefix, as in "m_1042".
	if end > 0 && (text[end-1] == '_' || text[end-1] == '-') {
		for end--; end > 0 && isLetter(text[end-1]); {
			end--
		}
	}
	for least := max(0, end-mostPunctuation); end > least && isLabelPunctuation[text[end-1]]; {
		end--
	}
	// The last word of snake_case or camelCase.
	start := end
	for start > 0 && isLetter(text[start-1]) {
		start--
		if text[start] < 'a' && start > 0 && text[start-1] >= 'a' {
			break
		}
	}
	if end-start > longestLabel {
		return false
	}
	return slices.Contains(noisyLabels, packLetters(text[start:end]))
}

// longestLabel is how many letters packLetters can take.
const longestLabel = 12

// packLetters returns the same number for a word in either case.
func packLetters(word string) (packed uint64) {
	for i := range len(word) {
		packed = packed<<5 | uint64(word[i]&31)
	}
	return packed
}

var noisyLabels = func() (all []uint64) {
	for label := range strings.FieldsSeq("id pid uuid nonce ts timestamp time duration elapsed took latency uptime ns ms millis milliseconds sec secs seconds tokens") {
		all = append(all, packLetters(label))
	}
	return all
}()

var isLabelPunctuation = [256]bool{' ': true, ':': true, '=': true, '"': true, '\'': true, '\\': true, '#': true, '>': true}

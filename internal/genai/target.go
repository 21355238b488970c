package genai

import (
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	// shortestPage is the least input that can describe what an id stands for.
	shortestPage = 80
	// longestPointer is the most that a call's arguments hold if they only point at something.
	longestPointer = 256
	// maxTriedIDs bounds the searches of a page.
	maxTriedIDs = 4
)

// targetOf digests a call that names an id from its newest input, together with that input, and without the id.
// So it is the same when a page is drawn anew and the same button is clicked, and differs for the next button.
func targetOf(call *part, news []part) Mark {
	if len(call.body) > longestPointer {
		return 0
	}
	for at, tried := nextDigit(call.body, 0), 0; at < len(call.body) && tried < maxTriedIDs; tried++ {
		start, end := idAround(call.body, at)
		if input := inputWithout(call.body[start:end], news); input != 0 {
			arguments := chain(xxh3.HashString(call.body[:start]), xxh3.HashString(call.body[end:]))
			return MarkOf(call.name).With(markOf(arguments)).With(input)
		}
		at = nextDigit(call.body, end)
	}
	return 0
}

// inputWithout digests the new input on either side of an id. It is zero if no page in it has that id.
func inputWithout(id string, news []part) (mark Mark) {
	page, at := -1, -1
	for at < 0 && page+1 < len(news) {
		page++
		at = indexOfID(news[page].body, id)
	}
	if at < 0 {
		return 0
	}
	add := func(text string) {
		// Ids like e12 are renumbered together. Beside a plain number, other numbers may be the data.
		if allDigits(id) {
			mark = mark.With(fingerprintOf(text).Masked)
		} else {
			mark = mark.With(fingerprintOf(text).Digitless)
		}
	}
	for i := range news {
		text := news[i].body
		if i == page {
			add(text[:at])
			text = text[at+len(id):]
		}
		add(text)
	}
	return mark
}

func isIDByte(c byte) bool { return isWordByte[c] || c == '-' }

// idAround returns the bounds of the word, with any dashes, that the index is in.
func idAround(text string, at int) (start, end int) {
	for start = at; start > 0 && isIDByte(text[start-1]); {
		start--
	}
	for end = at; end < len(text) && isIDByte(text[end]); {
		end++
	}
	return start, end
}

// indexOfID returns where a page first has the id as a whole word, or -1.
func indexOfID(page, id string) int {
	if len(page) < shortestPage {
		return -1
	}
	for from := 0; ; {
		at := strings.Index(page[from:], id)
		if at < 0 {
			return -1
		}
		start, end := idAround(page, from+at)
		if end-start == len(id) {
			return start
		}
		from = end
	}
}

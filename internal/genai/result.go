package genai

import "strings"

// Says is what a tool's result tells the agent. The numbers are stored.
type Says uint8

const (
	// SaysSomething is any real result, "nothing found" and most errors among them.
	SaysSomething Says = iota
	// SaysOK is a result that is empty, or says no more than that the call worked.
	SaysOK
	// SaysWait is a short result that says that a job has not finished.
	SaysWait
	// SaysMisshapen is an error that says that the arguments do not fit the tool's schema, which no other values will mend.
	SaysMisshapen
)

// wordKind is the parts that a word can play in a short result.
type wordKind uint16

const (
	// filler says nothing but that a call worked.
	filler wordKind = 1 << iota
	// action opens a sentence that only tells what was done, as in "Scrolled down one page".
	action
	// unfinished says that a job goes on, and finished says so when it is turned round.
	unfinished
	finished
	// denial turns round the rest of its clause.
	denial
	// isFalse and isEmpty turn round the key whose value they are.
	isFalse
	isEmpty
	// fault is filler when it is turned round, as in "error": null.
	fault
	// lacking and member together say that the arguments have the wrong shape, as in "missing field".
	lacking
	member
	// opensPhrase is for the first word of a phrase that is listed as one word.
	opensPhrase
	// opensClause is set on the first word after a stop, a comma or a colon.
	opensClause
)

// wordKinds lists phrases as one word, so that "in progress", "in_progress" and "inProgress" are the same.
var wordKinds = func() map[uint64]wordKind {
	kinds := map[uint64]wordKind{}
	for kind, words := range map[wordKind]string{
		filler: `ok okay done success successful successfully succeeded complete completed finished true null undefined
			status result message output nooutput stdout stderr content type text is has been was the with without tool bash
			command action operation ran exit exited return`,
		action: `acknowledged applied clicked dragged edited executed hovered moved navigated noted performed pressed saved
			scrolled sent slept swiped tapped typed updated waited written wrote`,
		unfinished: `running pending queued enqueued processing executing provisioning waiting inprogress inqueue stillworking
			notstarted notready notfinished notdone notyet`,
		finished:    `ready finished done complete`,
		denial:      `no not none nothing never isn aren hasn stopped done finished error failed`,
		isFalse:     `false`,
		isEmpty:     `null none`,
		fault:       `error errors iserror code exitcode returncode`,
		lacking:     `schema missing required`,
		member:      `schema field fields property parameter argument arguments`,
		opensPhrase: `in still not no is exit return`,
	} {
		for word := range strings.FieldsSeq(words) {
			kinds[packLetters(word)] |= kind
		}
	}
	return kinds
}()

// saysOf classes a result that did not fail. The text may be JSON, or the inside of a JSON string.
func (s *scratch) saysOf(text string) Says {
	if len(text) >= longResult {
		return SaysSomething
	}
	text = s.unescape(text)
	var buffer [longResult / 2]wordKind
	words := appendKinds(buffer[:0], text)
	switch {
	case saysWait(words):
		return SaysWait
	// None is Python's null. An empty list is what a search that finds nothing gives.
	case text == "None", saysOK(words) && !strings.Contains(text, "[]"):
		return SaysOK
	}
	return SaysSomething
}

// saysOfError classes an error by its opening.
func saysOfError(text string) Says {
	var buffer [longResult / 2]wordKind
	var all wordKind
	for _, word := range appendKinds(buffer[:0], text[:min(len(text), longResult)]) {
		all |= word
	}
	if all&lacking != 0 && all&member != 0 {
		return SaysMisshapen
	}
	return SaysSomething
}

// appendKinds adds the kind of each word or phrase in a text.
func appendKinds(kinds []wordKind, text string) []wordKind {
	// before is the last word, if a phrase may begin with it.
	opens, before := opensClause, ""
	for i := 0; i < len(text); {
		start := i
		for i < len(text) && isWordByte[text[i]] && text[i] != '_' {
			i++
		}
		word := text[start:i]
		if word == "" {
			if endsClause[text[i]] {
				opens, before = opensClause, ""
			}
			i++
			continue
		}
		if last := len(kinds) - 1; before != "" && kindOf(before, word) != 0 {
			kinds[last] = kinds[last]&opensClause | kindOf(before, word)
		} else {
			kinds = append(kinds, kindOf("", word)|opens)
		}
		opens, before = 0, ""
		if kinds[len(kinds)-1]&opensPhrase != 0 {
			before = word
		}
	}
	return kinds
}

var endsClause = [256]bool{',': true, '.': true, ';': true, ':': true, '{': true, '}': true, '\n': true}

// kindOf looks up a word, or the phrase that it makes with the word before.
func kindOf(before, word string) wordKind {
	switch {
	case before == "" && word == "0":
		return isEmpty | denial
	case len(before)+len(word) > longestLabel || !isLetter(word[0]):
		return 0
	}
	return wordKinds[packLetters(before)<<(5*len(word))|packLetters(word)]
}

func kindAt(words []wordKind, i int) wordKind {
	if i < len(words) {
		return words[i]
	}
	return 0
}

func saysWait(words []wordKind) bool {
	denied := false
	for i, word := range words {
		denied = denied && word&opensClause == 0
		next := kindAt(words, i+1)
		isKey := next&opensClause != 0
		// As in "running": 0, and "processing complete".
		takenBack := isKey && next&(isFalse|isEmpty) != 0 || !isKey && next&finished != 0
		if word&unfinished != 0 && !denied && !takenBack || word&finished != 0 && isKey && next&isFalse != 0 {
			return true
		}
		denied = denied || word&denial != 0
	}
	return false
}

func saysOK(words []wordKind) bool {
	const longestSentence = 8
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word&fault != 0 && kindAt(words, i+1)&(isFalse|isEmpty) != 0:
			i++
		case word&action != 0:
			return len(words)-i <= longestSentence
		case word&filler == 0:
			return false
		}
	}
	return true
}

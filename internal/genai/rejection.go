package genai

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// maxRejectionBytes is how much of a validation error is searched for field paths.
const maxRejectionBytes = 1 << 20

// rejection is one wording of "your reply failed validation". It is matched
// from the start of a text, so output that merely quotes one does not count.
type rejection struct {
	// opening is how the text starts, after any "Error: " and any count. It
	// is compared before JSON's escapes are undone.
	opening string
	voice   voice
	// paths adds the field paths that the text names, and reports whether it is a rejection after all.
	paths func(s *scratch, text string) bool
}

// voice says who may have written a text, from the surest to the least sure.
type voice uint8

const (
	// asUser is a framework's feedback in a user message.
	asUser voice = 1 << iota
	// byFramework is a framework's own words for a call that it refused to run.
	byFramework
	// inMessage is feedback that counts only as a result in a message. On a
	// tool's span the same words may come from the tool.
	inMessage
	// byApp is a bare validator error. It counts only where there may be no tool span to tell more.
	byApp
)

// rejects reports whether a text is a rejection in one of the voices, and adds its paths.
func (r *reading) rejects(text string, voices voice) bool {
	return r.rejectsPart(&part{body: text}, voices)
}

func (r *reading) rejectsPart(p *part, voices voice) bool {
	head, flagged := strings.CutPrefix(p.body, "Error: ")
	if !flagged && !p.failed && !strings.HasPrefix(head, "ZodError: ") {
		voices &^= byApp
	}
	skipped := len(p.body) - len(head)
	for head != "" && isDigit(head[0]) {
		head = head[1:]
	}
	if head == "" || !r.reader.opensRejection[head[0]] {
		return false
	}
	for i := range r.reader.rejections {
		known := &r.reader.rejections[i]
		if known.opening[0] != head[0] || known.voice&voices == 0 || !strings.HasPrefix(head, known.opening) {
			continue
		}
		text := p.body[skipped:min(len(p.body), maxRejectionBytes)]
		if p.escaped {
			text = r.unescape(text)
		}
		if known.paths(&r.scratch, text) {
			return true
		}
	}
	return false
}

// bareRejections are validators' errors as a hand-written tool loop passes them on.
var bareRejections = []rejection{
	{"[", byApp, (*scratch).addIssueList},
	{"ZodError: ", byApp, after(": ", (*scratch).addIssueList)},
	{" validation error", byApp, (*scratch).addPydanticText},
	{"✖ ", byApp, (*scratch).addZodText},
}

// after returns a reader of the paths that follow a marker.
func after(marker string, paths func(*scratch, string) bool) func(*scratch, string) bool {
	return func(s *scratch, text string) bool {
		_, rest, found := strings.Cut(text, marker)
		return found && paths(s, rest)
	}
}

// certain returns a reader for a text that is a rejection even if it names no path.
func certain(paths func(*scratch, string) bool) func(*scratch, string) bool {
	return func(s *scratch, text string) bool {
		paths(s, text)
		return true
	}
}

// addIssueList reads a JSON array of Pydantic's errors or zod's issues.
func (s *scratch) addIssueList(text string) (found bool) {
	for issue := range rawjson.Elements(text) {
		var location string
		var hasCode, hasMessage bool
		for key, value := range rawjson.Members(issue) {
			switch key {
			case "loc", "path":
				location = value
			case "type", "code":
				hasCode = true
			case "msg", "message":
				hasMessage = true
			}
		}
		if !hasCode || !hasMessage || !strings.HasPrefix(location, "[") {
			break
		}
		s.addListedPath(location)
		found = true
	}
	return found
}

// addPydanticText reads the text of a ValidationError: a heading, then for each
// error its path on one line and its indented message, which ends in "[type=...]".
func (s *scratch) addPydanticText(text string) (found bool) {
	_, text, _ = strings.Cut(text, "\n")
	location, inMessage := "", false
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case inMessage || strings.HasPrefix(line, "  ") && !strings.HasPrefix(line, "   "):
			// A validator's message may run over several lines, and quote the input.
			inMessage = !strings.Contains(line, " [type=")
			if !inMessage {
				s.addDottedPath(location)
				location, found = "", true
			}
		case strings.HasPrefix(line, " "):
		case line == "" || location != "":
			return found
		default:
			location = line
		}
	}
	return found
}

// addZodText reads the output of zod's prettifyError.
func (s *scratch) addZodText(text string) (found bool) {
	afterIssue := false
	for line := range strings.Lines(text) {
		if location, ok := strings.CutPrefix(line, "  → at "); ok && afterIssue {
			s.addDottedPath(location)
		}
		afterIssue = strings.HasPrefix(line, "✖ ")
		found = found || afterIssue
	}
	return found
}

// addLabelledLines reads lines of the form "path: message", each after a
// bullet, up to the first line that is not one.
func (s *scratch) addLabelledLines(text, bullet string) (found bool) {
	for line := range strings.Lines(text) {
		line, bulleted := strings.CutPrefix(strings.TrimLeft(line, " "), bullet)
		location, _, labelled := strings.Cut(line, ": ")
		if !bulleted || !labelled {
			break
		}
		if location != "root" {
			s.addDottedPath(location)
		}
		found = true
	}
	return found
}

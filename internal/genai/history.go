package genai

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// readHistory reads what is new in a model call's input: the messages after the
// last reply. It goes from the end, so a long history costs what a short one does.
func (r *reading) readHistory() {
	replied := r.takeHistory(r.hasReadEnough)
	r.noteInput()
	news := 0
	for news < len(r.parts) && r.parts[news].role != assistantRole {
		news++
	}
	r.readNews(r.parts[:news], r.parts[news:], replied)
	r.readHeard(r.parts[:news])
	r.readReply(r.parts[:news], replied)
	r.given = r.given[:0]
}

// enough reports whether a history has been read far enough back, given the message just read.
type enough func(role role, parts []part) bool

// takeHistory adds the parts of the newest messages, last first. It reports whether it got to a reply.
func (r *reading) takeHistory(done enough) (replied bool) {
	switch value, ok := r.value(inputMessages); {
	case ok && value.Type() == pcommon.ValueTypeSlice:
		return r.takeStructured(value.Slice(), done)
	case r.has(inputMessages):
		return r.takeText(r.str(inputMessages), done)
	case r.flatHistory != nil:
		return r.takeFlat(r.flatHistory)
	}
	return false
}

func (r *reading) takeText(history string, done enough) (replied bool) {
	t := rawjson.Tail(history)
	if !t.Take(']') {
		return false
	}
	for range maxParts {
		first := len(r.parts)
		role := r.takeMessage(&t)
		if !t.Take(',') && t.Last() != '[' {
			r.dropParts(first)
			return false
		}
		if done(role, r.parts[first:]) {
			return role == assistantRole
		}
	}
	return false
}

func (r *reading) takeStructured(messages pcommon.Slice, done enough) (replied bool) {
	for i := messages.Len() - 1; i >= max(0, messages.Len()-maxParts) && len(r.arena) < maxStructuredBytes; i-- {
		first := len(r.parts)
		text, _ := r.textOf(messages.At(i))
		t := rawjson.Tail(text)
		if role := r.takeMessage(&t); done(role, r.parts[first:]) {
			return role == assistantRole
		}
	}
	return false
}

// hasReadEnough reports whether the messages before this one can add nothing.
func (r *reading) hasReadEnough(role role, parts []part) bool {
	if role == noRole || role == assistantRole {
		return true
	}
	if r.scope.traits&toolSpans == 0 || len(parts) == 0 {
		return false
	}
	if parts[0].kind == resultPart {
		return r.scope.traits&groupedResults != 0
	}
	// Only a reply before it makes feedback more than a user's quotation.
	return role == userRole && !r.mayBeFeedback(&parts[0])
}

func (r *reading) mayBeFeedback(p *part) bool {
	before := len(r.paths)
	rejects := r.rejectsPart(p, asUser)
	r.dropPaths(before)
	return rejects
}

// readNews reads the parts that follow the last reply, given last first.
func (r *reading) readNews(news, reply []part, replied bool) {
	quoting := r.scope.traits&toolSpans == 0
	voices := byFramework | inMessage
	if quoting {
		voices |= byApp
	}
	var prompt uint64
	var rejectedTool string
	rejected, inPrompt := false, true
	for i := range news {
		switch p := &news[i]; {
		case p.kind == resultPart:
			inPrompt = false
			if r.rejectsResult(p, voices) {
				rejected, rejectedTool = true, p.name
				if call := callOf(p, news[i+1:], reply); call != nil && p.name == "" {
					rejectedTool = call.name
				}
			} else if quoting {
				r.quote(p, callOf(p, news[i+1:], reply), replied)
			}
		case p.role != userRole:
		case replied && p.kind == textPart && r.rejectsPart(p, asUser):
			rejected, inPrompt = true, false
		case inPrompt && p.recorded && p.body != "" && !isPlaceholder(p.body):
			prompt = chain(prompt, xxh3.HashString(p.body))
		}
	}
	if prompt != 0 {
		r.Prompt = Digest(prompt)
	}
	if rejected {
		r.Invalid = r.validation().of(rejectedTool)
	}
	slices.Reverse(r.Quoted)
	slices.Reverse(r.Answered)
}

func (r *reading) rejectsResult(p *part, voices voice) bool {
	before := len(r.paths)
	if !r.rejectsPart(p, voices) {
		return false
	}
	if r.hasOwnSpan != nil && r.hasOwnSpan(r, p.name) {
		r.dropPaths(before)
		return false
	}
	return true
}

// callOf finds the call that a result answers: by id, or without ids by its
// place among the results. Both lists are last first.
func callOf(result *part, earlier, reply []part) *part {
	place := 0
	for i := range earlier {
		if earlier[i].kind == resultPart {
			place++
		}
	}
	var placed *part
	for i := len(reply) - 1; i >= 0; i-- {
		call := &reply[i]
		if call.kind != callPart {
			continue
		}
		if call.id != "" && result.id != "" {
			if call.id == result.id {
				return call
			}
		} else if place == 0 {
			placed = call
		}
		place--
	}
	return placed
}

// quote reduces a result, with its call if the input holds that.
func (r *reading) quote(result, call *part, replied bool) {
	list, name, arguments := &r.Quoted, "", content{}
	switch {
	case call != nil && call.name != "":
		name, arguments = r.name(call.name), r.contentOf(call)
	case !replied && result.id != "":
		list = &r.Answered
	default:
		return
	}
	// A success is compared as bytes, and its escaped bytes do as well.
	outcome := content{result.body, result.recorded}
	if result.failed || opensWithError(result.body) || mentionsError(result.body) {
		outcome = r.contentOf(result)
	}
	tool := r.reduce(name, arguments, outcome, result.failed)
	tool.ID = idOf(result.id)
	if !tool.Failed || !strings.Contains(outcome.text, refusalCode) {
		*list = append(*list, tool)
	}
}

// asksForTools reads a reply's finish reasons, and failing that its parts.
func (r *reading) asksForTools() bool {
	if r.finishedBy(isToolReason) {
		return true
	}
	// Inside a JSON string the closing quote would be escaped, so this is a type or a finish reason.
	reply, _ := r.text(outputMessages)
	return strings.Contains(reply, `_call"`)
}

func (r *reading) finishedBy(matches func(reason string) bool) bool {
	reasons, ok := r.value(finishReasons)
	if ok && reasons.Type() == pcommon.ValueTypeSlice {
		for _, reason := range reasons.Slice().All() {
			if matches(reason.Str()) {
				return true
			}
		}
	}
	return matches(r.str(finishReasons))
}

// isToolReason accepts tool_calls, tool-calls, tool_call, tool_use and
// function_call, alone or in a JSON array.
func isToolReason(reason string) bool {
	return strings.Contains(reason, "tool") || strings.Contains(reason, "function_call")
}

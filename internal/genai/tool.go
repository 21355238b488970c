package genai

import "strings"

// longResult is the size in bytes from which a result is more than an acknowledgement.
const longResult = 200

func idOf(id string) Digest {
	if id == "" || isPlaceholder(id) {
		return 0
	}
	return digestOf(id)
}

// content is a text that a span may or may not have recorded.
type content struct {
	text     string
	recorded bool
}

func (r *reading) content(f field) content {
	text, ok := r.text(f)
	return content{text, ok}
}

func (r *reading) readToolSpan() {
	name := r.str(toolName)
	if name == "" {
		name = strings.TrimPrefix(r.span.Name(), "execute_tool ")
	}
	outcome := r.content(toolResult)
	if r.Failed && (outcome.text == "" || isPlaceholder(outcome.text)) {
		message := r.failureMessage()
		if message == "" {
			message = r.failureClass()
		}
		if r.Invalid == nil && r.rejects(message, byFramework) {
			r.Invalid = r.validation()
		}
		outcome = content{withoutStack(message), message != ""}
	}
	r.Tool = r.reduce(name, r.content(toolArguments), outcome, r.Failed)
	r.Tool.ID = idOf(r.str(toolCallID))
	if !r.Tool.Failed {
		r.noteGiven(outcome.text, r.Tool.Outcome)
		return
	}
	if r.Invalid == nil && r.rejects(r.errorIn(outcome.text), byFramework) {
		r.Invalid = r.validation()
	}
	r.Tool.Cancelled = r.wasCancelled()
	r.Refused = strings.Contains(outcome.text, refusalCode)
}

// reduce turns a tool call into digests. It has failed if its span says so or its result does.
func (r *reading) reduce(name string, arguments, outcome content, failed bool) Tool {
	thrown := opensWithError(outcome.text)
	tool := Tool{Name: name, Failed: failed || thrown || reportsError(outcome.text)}
	if arguments.recorded {
		tool.Arguments = r.digestArguments(arguments.text, tool.Failed)
		tool.Wording = wordingOf(arguments.text, tool.Arguments)
	}
	if outcome.recorded && r.isWhole(outcome.text) {
		tool.Result, tool.Long = fingerprintOf(outcome.text), len(outcome.text) >= longResult
		if tool.Failed {
			tool.OnlyStatus, tool.Says = saysOnlyStatus(outcome.text), saysOfError(outcome.text)
		}
		switch {
		case !tool.Failed:
			tool.Outcome, tool.Says = digestOf(outcome.text), r.saysOf(outcome.text)
		case thrown:
			tool.Outcome = r.digestError(withoutFrames(r.decode(outcome.text)))
		default:
			// The frames in a failing command's output stay: they show whether a fix moved the fault.
			tool.Outcome = r.digestError(outcome.text)
		}
	}
	if tool.Failed {
		if tool.Arguments != 0 {
			tool.Words = r.sketch(tool.Arguments)
		}
		r.forgetArguments()
	}
	return tool
}

package genai

import (
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// exception is a span's last exception event.
type exception struct{ kind, message, stack string }

func (r *reading) exception() (e exception) {
	events := r.span.Events()
	for i := events.Len() - 1; i >= 0; i-- {
		if events.At(i).Name() != "exception" {
			continue
		}
		for name, value := range events.At(i).Attributes().All() {
			switch name {
			case "exception.type":
				e.kind = value.Str()
			case "exception.message":
				e.message = value.Str()
			case "exception.stacktrace":
				e.stack = value.Str()
			}
		}
		break
	}
	return e
}

// class returns the name of the exception's type without its module.
func (e exception) class() string { return e.kind[strings.LastIndexByte(e.kind, '.')+1:] }

// failureMessage returns what a failed span says went wrong, or "".
func (r *reading) failureMessage() string {
	for _, text := range [...]string{r.str(errorMessage), r.exception().message, r.span.Status().Message()} {
		if text != "" {
			return text
		}
	}
	return ""
}

// failureClass returns the type of a span's error, unless that says nothing of its cause.
func (r *reading) failureClass() string {
	class := r.exception().class()
	if class == "" {
		class = r.str(errorType)
	}
	if hasPrefixFold(class, "tool") || strings.EqualFold(class, "error") ||
		class == "Exception" || class == "_OTHER" || class == "unknown" {
		return ""
	}
	return class
}

// opensWithError reports whether a text starts as "Error: ..." or "TypeError: ..." does.
func opensWithError(text string) bool {
	const longestClass = 48
	text = strings.TrimPrefix(text[rawjson.SkipSpace(text, 0):], `"`)
	end := wordEnd(text[:min(len(text), longestClass)], 0)
	class, rest := text[:end], text[end:]
	if strings.HasPrefix(rest, ":") {
		return strings.EqualFold(class, "error") || strings.HasSuffix(class, "Error") || strings.HasSuffix(class, "Exception")
	}
	switch class {
	case "Error":
		return strings.HasPrefix(rest, " executing tool ") || strings.HasPrefix(rest, " invoking tool ") ||
			strings.HasPrefix(rest, " calling tool ")
	case "An":
		return strings.HasPrefix(rest, " error occurred while ")
	case "MCP":
		return strings.HasPrefix(rest, " error ")
	}
	return false
}

// mentionsError looks for "error", "exit" and "return" near either end of a result. That is
// where an error flag sits, and looking only there spares healthy results a parse.
func mentionsError(result string) bool {
	const reach = 96
	mentions := func(text string) bool {
		return strings.Contains(text, "rror") || strings.Contains(text, "xit") || strings.Contains(text, "eturn")
	}
	if len(result) <= 2*reach {
		return mentions(result)
	}
	return mentions(result[:reach]) || mentions(result[len(result)-reach:])
}

// reportsError reports whether a result is a JSON object that flags an error or
// a command's failure, or a block of text that opens with an error.
func reportsError(result string) bool {
	isList := strings.HasPrefix(result, "[{")
	if !isList && !strings.HasPrefix(result, "{") || !mentionsError(result) {
		return false
	}
	if isList {
		return opensWithError(firstBlock(result))
	}
	for key, value := range rawjson.Members(result) {
		switch key {
		case "text":
			if rawjson.Get(result, "type") == `"text"` {
				return opensWithError(value)
			}
		case "isError", "is_error":
			if value == "true" {
				return true
			}
		case "error", "error_message":
			const empty = len(`""`)
			if value == "true" || len(value) > empty && (value[0] == '"' || value[0] == '{') {
				return true
			}
		default:
			if isExitKey(key) && value != "0" && (isDigit(value[0]) || value[0] == '-') {
				return true
			}
		}
	}
	return false
}

func isExitKey(key string) bool {
	switch key {
	case "exit_code", "exitCode", "exit_status", "exitStatus", "returncode", "return_code", "returnCode":
		return true
	}
	return false
}

// statusWords are all that an error needs to say how a command ended.
var statusWords = strings.Fields(`a an and bash code command content error exit exit_code exit_status exitcode exited
	exitstatus failed false finished is_error iserror n no non nonzero null output process return return_code returncode
	returned shell status stderr stdout success text the true type with zero`)

// saysOnlyStatus reports whether an error holds nothing but an exit status, as
// when a search finds nothing. Different commands give that for different reasons.
func saysOnlyStatus(text string) bool {
	const longest = 160
	if len(text) > longest {
		return false
	}
	status := false
	for word := range eachWord(text) {
		if !isDigit(word[0]) && !slices.ContainsFunc(statusWords, func(known string) bool { return strings.EqualFold(word, known) }) {
			return false
		}
		status = status || hasPrefixFold(word, "exit") || hasPrefixFold(word, "return") || strings.EqualFold(word, "command")
	}
	return status
}

// wasCancelled reports whether a failed span was given up by its caller.
func (r *reading) wasCancelled() bool {
	class := r.failureClass()
	switch class[strings.LastIndexByte(class, '.')+1:] {
	case "cancelled", "CancelledError", "GeneratorExit", "KeyboardInterrupt", "AbortError", "APIUserAbortError":
		return true
	}
	return false
}

// errorIn returns the message inside a result that wraps one, or else the result.
func (s *scratch) errorIn(result string) string {
	if strings.HasPrefix(result, "[") {
		return s.decode(firstBlock(result))
	}
	if !strings.HasPrefix(result, "{") {
		return s.decode(result)
	}
	for key, value := range rawjson.Members(result) {
		switch key {
		case "content":
			return s.decode(firstBlock(value))
		case "text", "message", "error", "error_message":
			if rawjson.IsString(value) {
				return s.decode(value)
			}
		}
	}
	return result
}

// firstBlock returns the text, as JSON, of the first in a list of content blocks.
func firstBlock(blocks string) string {
	for block := range rawjson.Elements(blocks) {
		return rawjson.Get(block, "text")
	}
	return ""
}

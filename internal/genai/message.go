package genai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// maxParts is how many of a history's newest parts are read.
const maxParts = 256

type role uint8

const (
	noRole role = iota
	systemRole
	userRole
	assistantRole
	toolRole
)

func roleOf(name string) role {
	switch name {
	case "user", "human":
		return userRole
	case "assistant", "model", "ai", "tool-call":
		return assistantRole
	case "tool", "function", "tool-response":
		return toolRole
	case "":
		return noRole
	}
	return systemRole
}

type partKind uint8

const (
	// otherPart is an image, a file or the like. Without content of its own, its body is all of its JSON.
	otherPart partKind = iota
	thoughtPart
	textPart
	callPart
	resultPart
)

// part is one piece of a message, in any of the layouts that providers and frameworks use.
type part struct {
	kind partKind
	role role
	// recorded is false when content capture left the body out.
	recorded bool
	// skipped is set when the body is there, but is left to the tool's own span.
	skipped bool
	// escaped is set when the body is the inside of a JSON string.
	escaped bool
	failed  bool
	// opens is set on the first part of a message.
	opens bool
	id    string
	name  string
	// body is the text, the call's arguments or its result.
	body string
}

func (p *part) setBody(value string) {
	p.recorded, p.escaped, p.body = true, rawjson.IsString(value), value
	if p.escaped {
		p.body = rawjson.Inner(value)
	}
}

func (s *scratch) contentOf(p *part) content {
	if p.escaped {
		return content{s.unescape(p.body), true}
	}
	return content{p.body, p.recorded}
}

func (s *scratch) addPart(p *part) {
	if len(s.parts) < s.firstPart+maxParts {
		s.parts = append(s.parts, *p)
	}
}

func (s *scratch) dropParts(from int) {
	clear(s.parts[from:])
	s.parts = s.parts[:from]
}

// takeMessage consumes the last message of a history and adds its parts, last
// first. It returns noRole if the history does not end in a message.
func (s *scratch) takeMessage(t *rawjson.Tail) role {
	first := len(s.parts)
	var whole part
	if !s.takeMessageMembers(t, &whole, true) || whole.role == noRole {
		s.dropParts(first)
		return noRole
	}
	if whole.recorded {
		whole.kind = textPart
		s.addPart(&whole)
	}
	for i := first; i < len(s.parts); i++ {
		p := &s.parts[i]
		p.role = whole.role
		if p.role == toolRole && p.kind == textPart {
			p.kind, p.id, p.name, p.failed = resultPart, whole.id, whole.name, whole.failed
		}
	}
	s.dropWarnings(first)
	if len(s.parts) > first {
		s.parts[len(s.parts)-1].opens = true
	}
	return whole.role
}

// WarningOpening starts every warning that RunGuard gives a model.
const WarningOpening = "[RunGuard] "

// dropWarnings takes RunGuard's own words out of the parts from first on, or
// else a warning would pass for news and end the pattern that it is about.
func (s *scratch) dropWarnings(first int) {
	for i := len(s.parts) - 1; i >= first; i-- {
		p := &s.parts[i]
		if p.kind != textPart || p.role == assistantRole {
			continue
		}
		before, _, warns := strings.Cut(p.body, WarningOpening)
		if !warns {
			continue
		}
		for p.body = strings.TrimRight(before, " \n"); p.escaped && strings.HasSuffix(p.body, `\n`); {
			p.body = strings.TrimSuffix(p.body, `\n`)
		}
		if p.body == "" {
			s.parts = slices.Delete(s.parts, i, i+1)
		}
	}
}

// takeMessageMembers meets each value before its key. It reads an array as
// parts on the chance that they are, so as to pass over a long result only once.
func (s *scratch) takeMessageMembers(t *rawjson.Tail, whole *part, outermost bool) bool {
	if !t.Take('}') {
		return false
	}
	for !t.Take('{') {
		before := len(s.parts)
		var value string
		if t.Last() == ']' {
			end := string(*t)
			if !s.takeParts(t) {
				return false
			}
			value = end[len(*t):]
		} else {
			value = t.Value()
		}
		key, ok := t.Key()
		if !ok || value == "" {
			return false
		}
		switch key {
		case "parts", "tool_calls":
			continue
		case "content":
			if value[0] == '"' {
				whole.setBody(value)
			}
			continue
		case "role":
			whole.role = roleOf(rawjson.Inner(value))
		case "tool_call_id":
			whole.id = rawjson.Inner(value)
		case "name":
			whole.name = rawjson.Inner(value)
		case "status":
			whole.failed = value == `"error"`
		case "id":
			if value[0] == '[' {
				whole.role = langChainRole(value)
			}
		case "kwargs":
			// LangChain's wrapper around the message itself.
			rest := *t
			*t = rawjson.Tail(value)
			ok = outermost && s.takeMessageMembers(t, whole, false)
			*t = rest
			if ok {
				continue
			}
		}
		s.dropParts(before)
	}
	return true
}

func (s *scratch) takeParts(t *rawjson.Tail) bool {
	t.Take(']')
	for !t.Take('[') {
		if t.Last() == '}' {
			if !s.takePart(t) {
				return false
			}
		} else if t.Value() == "" {
			return false
		}
		t.Take(',')
	}
	return true
}

func (s *scratch) takePart(t *rawjson.Tail) bool {
	var p part
	end, filled, untyped := string(*t), false, otherPart
	t.Take('}')
	for !t.Take('{') {
		value := s.takeValue(t)
		key, ok := t.Key()
		if !ok || value == "" {
			return false
		}
		switch key {
		case "type":
			if p.kind == otherPart {
				p.kind = partKindOf(rawjson.Inner(value))
			}
		case "id", "toolCallId", "tool_use_id":
			p.id = rawjson.Inner(value)
		case "name":
			p.name = rawjson.Inner(value)
		case "toolName":
			// The calls in a reply of the Vercel AI SDK may have no type.
			p.name, untyped = rawjson.Inner(value), callPart
		case "text":
			// Gemini's and Bedrock's parts have no type.
			p.setBody(value)
			if p.kind == otherPart {
				p.kind = textPart
			}
		case "content", "result", "response", "arguments", "input", "args":
			p.setBody(value)
		case "output":
			p.failed = strings.HasPrefix(value, `{"type":"error-`)
			if p.failed {
				value = rawjson.Get(value, "value")
			}
			p.setBody(value)
		case "function":
			p.kind, p.name = callPart, rawjson.Inner(rawjson.Get(value, "name"))
			if arguments := rawjson.Get(value, "arguments"); arguments != "" {
				p.setBody(arguments)
			}
		case "is_error", "isError":
			p.failed = value == "true"
		case "thought":
			if value == "true" {
				p.kind = thoughtPart
			}
		case "function_call", "functionCall", "toolUse", "toolRequest":
			p.kind = callPart
			p.setBody(value)
		case "function_response", "functionResponse", "toolResult", "toolResponse":
			p.kind, p.skipped = resultPart, true
		case "modality", "mime_type", "mimeType", "media_type", "mediaType":
		default:
			filled = true
		}
	}
	p.kind = cmp.Or(p.kind, untyped)
	if p.kind == otherPart && !p.recorded {
		p.body, p.recorded = end[len(*t):], filled || p.id != ""
	}
	if p.body == "null" && !p.escaped {
		// Some instrumentations write null for what they did not capture.
		p.body, p.recorded = "", false
	}
	s.addPart(&p)
	return true
}

func partKindOf(name string) partKind {
	switch name {
	case "text", "input_text", "output_text":
		return textPart
	case "reasoning", "thinking", "redacted_thinking":
		return thoughtPart
	case "tool_call", "tool-call", "tool_use":
		return callPart
	case "tool_call_response", "tool-result", "tool_result":
		return resultPart
	}
	return otherPart
}

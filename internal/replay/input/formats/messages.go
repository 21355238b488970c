package formats

import (
	"cmp"
	"strings"
)

// message is as the GenAI conventions have it. Langfuse and MLflow keep whatever the app's library was given and gave back.
type message struct {
	Role  string   `json:"role"`
	Parts []record `json:"parts"`
}

const assistant = "assistant"

// roles has those of the providers, and LangChain's types and classes.
var roles = map[string]string{
	"user": "user", "human": "user", "assistant": assistant, "ai": assistant, "model": assistant,
	"tool": "tool", "function": "tool", "system": "system", "developer": "system",
}

// maxWrappers bounds how deep messages are looked for.
const maxWrappers = 4

// findMessages looks in a request, in a function's arguments and in LangChain's batch of one. It also returns any instructions beside them.
func findMessages(input any, depth int) (list []any, instructions any) {
	request, inner := recordOf(input), listOf(input)
	if len(inner) > 0 && recordOf(inner[0]).get("role", "type", "parts") != nil {
		return inner, nil
	}
	for _, name := range [...]string{"messages", "input", "contents", "prompt", "kwargs", "args"} {
		inner = append(inner, request[name])
	}
	for _, item := range inner {
		if item == nil || depth == maxWrappers {
			continue
		}
		list, instructions = findMessages(item, depth+1)
		if list != nil {
			return list, cmp.Or(instructions, request.get("system", "instructions", "systemInstruction"))
		}
	}
	return nil, nil
}

// inputMessages takes an input without messages for one prompt, whole, so that inputs which differ anywhere stay apart.
func inputMessages(input any) (messages []message) {
	list, instructions := findMessages(input, 0)
	if list == nil && input != nil {
		return []message{{"user", partsOf(textOf(input))}}
	}
	if instructions != nil {
		messages = append(messages, message{"system", partsOf(instructions)})
	}
	for _, item := range list {
		next, last := messageOf(item, "user"), len(messages)-1
		switch {
		case len(next.Parts) == 0:
		case next.Role == assistant && last >= 0 && messages[last].Role == assistant:
			// The Responses API gives each call of one reply as an item.
			messages[last].Parts = append(messages[last].Parts, next.Parts...)
		default:
			messages = append(messages, next)
		}
	}
	return messages
}

// outputMessage also returns why the reply ended, if that is said.
func outputMessage(output any) (reply message, finish string) {
	for range maxWrappers {
		wrapper := recordOf(output)
		finish = cmp.Or(wrapper.text("finishReason", "stopReason"), finish)
		if alternatives := wrapper.list("choices", "candidates", "generations"); len(alternatives) > 0 {
			output = itemsOf(alternatives[0])[0]
		} else if inner := wrapper.get("message", "output"); listOf(inner) != nil || recordOf(inner) != nil {
			output = inner
		} else if wrapper.record("content").get("parts") != nil {
			output = wrapper["content"]
		}
	}
	reply = message{assistant, []record{}}
	for _, item := range itemsOf(output) {
		reply.Parts = append(reply.Parts, messageOf(item, assistant).Parts...)
	}
	return reply, finish
}

// itemsOf returns a list that is not empty.
func itemsOf(value any) []any {
	if list := listOf(value); len(list) > 0 {
		return list
	}
	return []any{value}
}

// messageOf takes what has no role, such as a text, for the given one's.
func messageOf(item any, otherwise string) message {
	from := recordOf(item)
	role := from.text("role", "type")
	if class := from.list("id"); len(class) > 0 && from["kwargs"] != nil {
		role, from = textOf(class[len(class)-1]), from.record("kwargs")
	}
	role = roles[strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(role), "chunk"), "message")]
	content, calls := from.get("content", "parts"), from.list("toolCalls")
	if calls == nil {
		calls = from.record("additionalKwargs").list("toolCalls")
	}
	switch id := from.get("toolCallId"); {
	case role == "tool" && id != nil:
		return message{role, []record{{"type": "tool_call_response", "id": id, "response": textOf(content), "is_error": from.text("status") == "error"}}}
	case role == "tool" && recordOf(content).get("function", "input_schema", "parameters") != nil:
		return message{} // Langfuse lists the tools' definitions so.
	case role == "" && content == nil && calls == nil || from.text("type") == "reasoning":
		return looseItem(item, otherwise)
	}
	m := message{cmp.Or(role, otherwise), partsOf(content)}
	for _, part := range m.Parts {
		if part["type"] == "tool_call" {
			return m // LangChain repeats them.
		}
	}
	for _, call := range calls {
		m.Parts = append(m.Parts, callPart(recordOf(call)))
	}
	return m
}

// looseItem is a part that stands where a message would.
func looseItem(item any, role string) message {
	parts := partsOf(item)
	for _, part := range parts {
		switch part["type"] {
		case "tool_call", "reasoning":
			role = assistant
		case "tool_call_response":
			role = "tool"
		}
	}
	return message{role, parts}
}

func partsOf(content any) (parts []record) {
	items, isList := content.([]any)
	if !isList && content != nil {
		items = []any{content}
	}
	for _, item := range items {
		parts = append(parts, partOf(item))
	}
	return parts
}

func partOf(item any) record {
	fields, _ := item.(map[string]any)
	from := record(fields)
	kind := from.text("type")
	if call := from.record("functionCall", "toolUse"); call != nil {
		return callPart(call)
	}
	if result := from.record("functionResponse", "toolResult"); result != nil {
		from, kind = result, "tool_result"
	}
	kind = strings.ReplaceAll(kind, "-", "_")
	switch {
	case kind == "tool_result" || kind == "tool_call_response" || strings.HasSuffix(kind, "_call_output"):
		return record{
			"type": "tool_call_response", "id": from.text(callIDs...), "response": from.text("response", "result", "output", "content"),
			"is_error": from["is_error"] == true || from.text("status") == "error",
		}
	case kind == "tool_call" || kind == "tool_use" || kind == "function_call" || kind == "custom_tool_call" || from.get("function", "toolName") != nil:
		return callPart(from)
	case kind == "reasoning" || strings.HasSuffix(kind, "thinking") || from["thought"] == true:
		return record{"type": "reasoning"}
	case from["text"] != nil || kind == "text":
		return record{"type": "text", "content": from.text("text", "content")}
	}
	return record{"type": "text", "content": textOf(item)}
}

var callIDs = []string{"callId", "toolCallId", "toolUseId", "id"}

func callPart(from record) record {
	id := from.text(callIDs...)
	if function := from.record("function"); function != nil {
		from = function
	}
	return record{"type": "tool_call", "id": id, "name": from.text("name", "toolName"), "arguments": cmp.Or(from.text("arguments", "args", "input"), "{}")}
}

package runguardproxyreceiver

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/provider"
)

// Only the gate's copy of a span has these. It compares them, and keeps digests.
const (
	instructionsKey = "gen_ai.system_instructions"
	inputKey        = "gen_ai.input.messages"
	outputKey       = "gen_ai.output.messages"
)

const (
	// newestParts is how many parts of a request the gate gets as words. It compares no more one by one.
	newestParts = 4
	// resultBytes is short, since the gate has had each result whole before the call.
	resultBytes = 400
)

// input is what is kept of a request until its reply has come.
type input struct {
	tier         string
	bytes        int
	instructions provider.Digest
	messages     messages
}

func inputOf(request *provider.Request) input {
	h := &request.History
	in := input{tier: request.Tier, bytes: h.Bytes, instructions: h.Instructions}
	if request.Auxiliary || len(h.News) == 0 {
		return in
	}
	// The engine only asks whether older messages have changed, so digests do for them.
	if h.Replies > 0 {
		in.messages.add("user", "text", h.Opening.String())
		in.messages.add("assistant", "text", "")
	}
	if len(h.News) > newestParts && h.Said != 0 {
		in.messages.add("user", "text", h.Said.String())
	}
	for i := max(0, len(h.News)-newestParts); i < len(h.News); i++ {
		if part := &h.News[i]; part.Kind == provider.ResultPart {
			in.messages.add("tool", "tool_call_response", provider.Shorten(part.Text(), resultBytes))
		} else {
			in.messages.add("user", "text", provider.Shorten(part.Text(), provider.KeptBytes))
		}
	}
	return in
}

func (c *call) putContent(attributes pcommon.Map) {
	if c.sent.messages == nil {
		return
	}
	attributes.PutStr(inputKey, c.sent.messages.String())
	if c.sent.instructions != 0 {
		attributes.PutStr(instructionsKey, c.sent.instructions.String())
	}
	if c.failure != "" || c.reply.FinishReason == "" {
		return
	}
	output := rawjson.AppendQuoted([]byte(`[{"role":"assistant","parts":[{"type":"text","content":`), c.reply.Text.String())
	for i := range c.reply.Calls {
		output = rawjson.AppendQuoted(append(output, `},{"type":"tool_call","name":`...), c.reply.Calls[i].Name)
		output = rawjson.AppendQuoted(append(output, `,"arguments":`...), c.reply.Calls[i].Arguments.String())
	}
	attributes.PutStr(outputKey, string(output)+"}]}]")
}

func removeContent(attributes pcommon.Map) {
	attributes.RemoveIf(func(key string, _ pcommon.Value) bool {
		return key == instructionsKey || key == inputKey || key == outputKey
	})
}

// messages is a JSON array in the form of the GenAI conventions, but for its first bracket and its last.
type messages []byte

func (m *messages) add(role, kind, content string) {
	*m = append(*m, `,{"role":"`+role+`","parts":[{"type":"`+kind+`","content":`...)
	*m = append(rawjson.AppendQuoted(*m, content), "}]}"...)
}

func (m *messages) String() string { return "[" + string((*m)[1:]) + "]" }

package genai

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

var (
	adkRequest  = newField()
	adkResponse = newField()
)

// googleADK is Google's Agent Development Kit, telemetry schemas 1 and 2.
var googleADK = dialect{
	scopes: []string{"gcp.vertex.agent"},
	claims: func(r *reading) bool { return r.str(toolName) == "(merged tools)" },
	traits: always(toolSpans | groupedResults),
	keys: map[field][]string{
		toolArguments: {"gcp.vertex.agent.tool_call_args"},
		toolResult:    {"gcp.vertex.agent.tool_response"},
		adkRequest:    {"gcp.vertex.agent.llm_request"},
		adkResponse:   {"gcp.vertex.agent.llm_response"},
	},
	sessionKeys: []string{"gcp.vertex.agent.session_id"},
	rejections:  []rejection{{"Invoking `", byFramework, addADKIssues}},
	marks:       setOf(adkRequest, adkResponse),
	refine:      refineADK,
}

func refineADK(r *reading) {
	switch r.Kind {
	case ToolCall:
		if strings.HasPrefix(r.str(toolName), "(merged") {
			// It sums up parallel calls that each have a span.
			r.Kind = Other
		}
		// With content capture off, both are {}. A real result never is.
		result := r.str(toolResult)
		if result == "{}" && r.str(toolArguments) == "{}" {
			r.drop(toolArguments, toolResult)
		}
		if result == `{"result": "<not specified>"}` {
			r.drop(toolResult)
		}
	case ModelCall:
		if r.str(provider) == "gcp.vertex.agent" {
			r.drop(provider)
		}
		r.AskedForTools = strings.Contains(r.str(adkResponse), `"function_call"`)
		// The history is the request's last member.
		if request := rawjson.Tail(r.str(adkRequest)); !r.has(inputMessages) && request.Take('}') {
			r.replace(inputMessages, string(request))
			readADKReply(r)
		}
	default:
	}
}

// readADKReply finds the reply, and for one in words what its request opens with.
func readADKReply(r *reading) {
	if reply := rawjson.Get(r.str(adkResponse), "content"); reply != "" {
		r.replace(outputMessages, r.join("[", reply, "]"))
	}
	if r.AskedForTools {
		return
	}
	request := r.str(inputMessages)
	opening := request[:min(len(request), maxOpeningBytes)]
	const prompt, history = `"system_instruction": `, `"contents": [`
	if _, rest, ok := strings.Cut(opening, prompt); ok {
		r.replace(instructions, r.decode(rest[:max(0, rawjson.Skip(rest, 0))]))
	}
	if at := strings.Index(opening, history); at >= 0 {
		r.replace(inputMessages, request[at+len(history)-1:])
	}
}

// addADKIssues reads one Pydantic error for each parameter, whose paths start inside that parameter.
func addADKIssues(s *scratch, text string) bool {
	heading, rest, _ := strings.Cut(text, "\n")
	if strings.HasSuffix(heading, "mandatory input parameters are not present:") {
		for name := range strings.Lines(rest) {
			if strings.Contains(name, " ") {
				break
			}
			s.addDottedPath(name)
		}
		return true
	}
	if !strings.HasSuffix(heading, "argument validation errors:") {
		return false
	}
	for issue := range strings.SplitSeq(text[len(heading):], "\nParameter '") {
		name, _, named := strings.Cut(issue, "'")
		if !named {
			continue
		}
		s.parent = name
		if !s.addPydanticText(issue) {
			s.addDottedPath("")
		}
		s.parent = ""
	}
	return true
}

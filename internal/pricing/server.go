package pricing

import (
	"regexp"
	"strings"
)

// Server is the address that a call went to.
type Server struct {
	Address string
	Port    int
}

const (
	ollama      = "ollama"
	ollamaCloud = "ollama.com"
	ollamaPort  = 11434
	// lmStudioPort is too plain a number to mean anything on another machine.
	lmStudioPort = 1234
)

var (
	// localServer matches the providers and prefixes under which people run models themselves.
	localServer = regexp.MustCompile(`^(ollama|lm[-_ ]?studio|llama[-_.]?cpp|llamafile|localai|(hosted_)?vllm|sglang)([-_./:]|$)`)
	// ollamaTag matches the end of a name that only Ollama and its like use: llama3.2:3b, qwen3:30b-a3b, mistral:latest.
	ollamaTag = regexp.MustCompile(`:(latest|e?\d[\d.x]*[bm](-[\w.-]+)?)$`)
	// hostedOnly matches what nobody can run themselves, and Ollama's own hosted models. A local server only relays those.
	hostedOnly = regexp.MustCompile(`(^|[/.:])(claude|gemini|grok|gpt-\d|o\d)|[-:]cloud$`)
)

// costsNothing reports whether folded names are those of a free or self-hosted model.
func costsNothing(provider, model string) bool {
	if strings.HasSuffix(model, ":free") || strings.HasSuffix(provider+"/"+model, openRouter+"/free") {
		return true
	}
	prefix, _, prefixed := strings.Cut(model, "/")
	local := localServer.MatchString(provider) || prefixed && localServer.MatchString(prefix) ||
		strings.HasPrefix(model, ollama+":") || ollamaTag.MatchString(model)
	return local && provider != ollamaCloud && !hostedOnly.MatchString(model)
}

// sellerAt returns who bills a call, if the server's address knows better than the span's provider, or else "".
// The SDKs of OpenAI and Anthropic give their own names, whatever they are pointed at.
func (t *table) sellerAt(s Server, provider string) string {
	if s.Port == ollamaPort || s.Port == lmStudioPort && (s.Address == "localhost" || s.Address == "127.0.0.1") {
		return ollama
	}
	if s.Address == ollamaCloud {
		return ollamaCloud
	}
	sdk, _, _ := strings.Cut(provider, ".")
	if sdk != "" && sdk != openAI && sdk != "anthropic" {
		return ""
	}
	// The owner is the last label but one: api.groq.com, acme.openai.azure.com.
	owner := s.Address[:max(strings.LastIndexByte(s.Address, '.'), 0)]
	owner = owner[strings.LastIndexByte(owner, '.')+1:]
	if owner == sdk || t.named(owner) == nil {
		return ""
	}
	return owner
}

// regional reports whether the address is one of OpenAI's or Vertex AI's for a single region.
func (s Server) regional() bool {
	return strings.HasSuffix(s.Address, ".api.openai.com") ||
		strings.HasSuffix(s.Address, "-aiplatform.googleapis.com") || strings.HasSuffix(s.Address, ".rep.googleapis.com")
}

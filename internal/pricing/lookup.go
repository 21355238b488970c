package pricing

import (
	"slices"
	"strings"
)

// The providers that lookups treat specially, by their ids in the table.
const (
	azure      = "azure"
	bedrock    = "aws"
	google     = "google"
	openAI     = "openai"
	openRouter = "openrouter"
)

// providerAliases maps the names that spans, LiteLLM and SDKs use to the table's ids.
var providerAliases = map[string]string{
	"amazon-bedrock": bedrock, "aws_bedrock": bedrock, "bedrock": bedrock, "bedrock_converse": bedrock,
	"az": azure, "azure_ai": azure, "azure_openai": azure,
	"gcp": google, "gemini": google, "google-cloud": google, "google-gla": google, "google-vertex": google, "google_genai": google,
	"googleai": google, "google_vertexai": google, "vertexai": google, "vertex": google, "vertex_ai": google, "vertex_ai_beta": google,
	"cohere_chat": "cohere", "fireworks_ai": "fireworks", "github_copilot": "github-copilot",
	"mistral_ai": "mistral", "mistralai": "mistral", "moonshot": "moonshotai",
	"together_ai": "together", "togetherai": "together", "voyage": "voyageai",
	"x_ai": "x-ai", "xai": "x-ai", "z-ai": "zai",
}

// named returns the provider with exactly this id or alias, or nil.
func (t *table) named(name string) *provider {
	if id, ok := providerAliases[name]; ok {
		name = id
	}
	return t.byID[name]
}

// host returns the provider that a span's provider attribute means, or nil.
func (t *table) host(name string) *provider {
	// The first word is who bills: azure.ai.openai, vertex.anthropic.messages, openai.chat.
	word, _, _ := strings.Cut(name, ".")
	if p := t.named(word); p != nil {
		return p
	}
	if strings.HasPrefix(name, azure) {
		return t.byID[azure]
	}
	for _, p := range t.Providers {
		if p.Called.accepts(name) {
			return p
		}
	}
	return nil
}

// maker returns the provider whose own models are named like this one, or nil.
func (t *table) maker(name string) *provider {
	for _, p := range t.Providers {
		if p.Makes.accepts(name) {
			return p
		}
	}
	return nil
}

// withSlashPrefix turns openai:gpt-4o, as Pydantic AI and LangChain write it, into openai/gpt-4o.
func (t *table) withSlashPrefix(name string) string {
	if prefix, rest, ok := strings.Cut(name, ":"); ok && t.named(prefix) != nil {
		return prefix + "/" + rest
	}
	return name
}

// find returns the best match for a folded model name as sold by host, which may be nil.
func (t *table) find(host *provider, name string) *model {
	if m := host.find(name); m != nil {
		return m
	}
	// maker/model is also how OpenRouter names models. The maker's entry is the more detailed, but
	// what a maker gives away OpenRouter may sell, and the reverse.
	m := t.findByName(host, name)
	if strings.Contains(name, "/") && (m == nil || m.Prices.free()) {
		if routed := t.byID[openRouter].find(name); routed != nil {
			return routed
		}
	}
	if m == nil {
		m = t.findPlainer(host, lastSegment(name))
	}
	return m
}

// findByName reads the seller from the name itself: from each prefix in turn, or from its form.
func (t *table) findByName(host *provider, name string) *model {
	prefix, rest, prefixed := strings.Cut(name, "/")
	if !prefixed {
		return t.findAtMaker(name)
	}
	named := t.named(prefix)
	if named != nil {
		host = named
	} else if m := t.maker(name).find(name); m != nil {
		return m // the slash is part of the name, as in accounts/fireworks/models/...
	}
	if m := host.find(rest); m != nil {
		return m
	}
	if m := named.find(name); m != nil {
		return m // some providers list models with their own prefix, as in openrouter/auto
	}
	return t.findByName(host, rest)
}

func (t *table) findAtMaker(name string) *model {
	if splitBedrockID(name) != nil {
		if m := t.byID[bedrock].find(name); m != nil {
			return m
		}
	}
	return t.maker(name).find(name)
}

// findPlainer prices a snapshot or a Bedrock region that the table lacks as the model it is of.
func (t *table) findPlainer(host *provider, name string) *model {
	for _, plainer := range plainerNames(name)[1:] {
		if m := host.find(plainer); m != nil {
			return m
		}
		if m := t.findAtMaker(plainer); m != nil {
			return m
		}
	}
	return nil
}

// tariffAt returns the prices of m for a call with these folded provider and model names.
func (t *table) tariffAt(providerName, name string, m *model) tariff {
	prices := m.tariff
	prefix, _, _ := strings.Cut(name, "/")
	if t.host(providerName).resells(m) || t.named(prefix).resells(m) {
		prices.Modes = nil // the maker's modes say nothing of a reseller's
	}
	if m.Rerouted != 0 && (isVertex(providerName) || isVertex(prefix) || strings.Contains(name, "publishers/")) {
		prices.until = m.Rerouted - 1
	}
	line := lineageOf(m.ID)
	// Bedrock's regional prices are rows of their own.
	prices.dearerInRegion = m.Provider != bedrock && (line.since("claude", version{4, 5}) || line.since("gpt", version{5, 4}))
	prices.searchOnce = line.since("gemini", version{1}) && !line.since("gemini", version{3})
	return prices
}

// isVertex tells Vertex AI from the Gemini API, which share a list in the table.
func isVertex(name string) bool { return strings.Contains(name, "vertex") || name == "google-cloud" }

func (p *provider) resells(m *model) bool { return p != nil && slices.Contains(p.Resells, m.Provider) }

package genai

import (
	"cmp"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

var (
	liteLLMModel    = newField()
	liteLLMMetadata = newField()
	liteLLMUsage    = newField()
	liteLLMHeaders  = newField()
	liteLLMHidden   = newField()
	liteLLMCacheHit = newField()
)

// liteLLM is LiteLLM's proxy and SDK, in both versions of their spans.
var liteLLM = dialect{
	scopes: []string{"litellm"},
	keys: map[field][]string{
		liteLLMModel:    {"litellm.provider.model"},
		liteLLMMetadata: {"metadata.requester_metadata"},
		liteLLMUsage:    {"metadata.usage_object"},
		liteLLMHeaders:  {"metadata.requester_custom_headers"},
		liteLLMHidden:   {"hidden_params"},
		liteLLMCacheHit: {"litellm.cache_hit"},
		cost:            {"litellm.cost.total"},
	},
	marks:  setOf(liteLLMModel, liteLLMCacheHit, liteLLMHidden),
	refine: refineLiteLLM,
}

func refineLiteLLM(r *reading) {
	// The first version names the operation after the Python function. An async one starts with "a".
	switch r.str(operation) {
	case "completion", "acompletion", "atext_completion", "responses", "aresponses", "anthropic_messages", "agenerate_content":
		r.Kind = ModelCall
	}
	if r.str(liteLLMModel) != "" {
		// The proxy answers under the name that its client asked for.
		r.Alias = r.str(responseModel)
		r.alias(responseModel, liteLLMModel)
	}
	readLiteLLMSession(r)
	r.Free = r.flag(liteLLMCacheHit) || cameFromCache(r.str(liteLLMHidden))
	if usage := r.str(liteLLMUsage); !r.has(cacheReadTokens) && !r.has(cacheWriteTokens) {
		r.replaceNumber(cacheReadTokens, inRepr(usage, "cached_tokens"))
		r.replaceNumber(cacheWriteTokens, inRepr(usage, "cache_creation_input_tokens"))
	}
}

// readLiteLLMSession puts RunGuard's header first, as the gate does.
func readLiteLLMSession(r *reading) {
	const header = "x-runguard-session"
	metadata := r.str(liteLLMMetadata)
	if id := cmp.Or(idInRepr(r.str(liteLLMHeaders), header), idInRepr(metadata, header)); id != "" {
		r.Session = SessionKey{ID: id, Rank: (*r.reader.keys.slot(ownSessionKey)).rank}
	} else if id := idInRepr(metadata, "session_id"); id != "" && r.Session.ID == "" {
		r.Session = SessionKey{ID: id, Rank: r.reader.lastRank}
	}
}

func idInRepr(dict, key string) string {
	id, isText := strings.CutPrefix(inRepr(dict, key), "'")
	id = strings.TrimSuffix(id, "'")
	if !isText || isPlaceholder(id) {
		return ""
	}
	return id
}

// cameFromCache tells a hit in the releases that do not flag one. A cost of zero alone may be a model without a price.
func cameFromCache(hidden string) bool {
	cost := rawjson.Get(hidden, "response_cost")
	return (cost == "0.0" || cost == "0") && rawjson.Inner(rawjson.Get(hidden, "cache_key")) != ""
}

// inRepr returns the first value under a key in the text of a Python dict. A string keeps its quotes.
func inRepr(dict, key string) string {
	_, value, _ := strings.Cut(dict, "'"+key+"': ")
	if strings.HasPrefix(value, "'") {
		return value[:strings.IndexByte(value[1:], '\'')+2]
	}
	return value[:max(0, strings.IndexAny(value, ",}"))]
}

package pricing

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ownPrices is the user's prices, by ownKey.
type ownPrices map[ownKey]schedule

// ownKey is a model's name in one spelling. An entry with a prefix is stored under its whole name,
// and again with each of the prefix's hostKeys.
type ownKey struct{ host, name string }

var (
	anyDate      = regexp.MustCompile(`[-@](20\d\d)-?(\d\d)-?(\d\d)`)
	dottedNumber = regexp.MustCompile(`(\d)\.(\d)`)
)

// respell evens out how providers write one name: claude-sonnet-4.5@20250929, claude-sonnet-4-5-2025-09-29.
func respell(name string) string {
	if strings.Contains(name, "20") {
		name = anyDate.ReplaceAllString(name, "-$1$2$3")
	}
	if strings.Contains(name, ".") {
		name = dottedNumber.ReplaceAllString(name, "$1-$2")
	}
	return name
}

// entryName is the form in which two entries of Config.Models are the same.
func entryName(t *table, name string) string { return respell(t.withSlashPrefix(fold(name))) }

func newOwnPrices(t *table, models map[string]Rates) ownPrices {
	own := make(ownPrices, len(models))
	for _, written := range slices.Sorted(maps.Keys(models)) {
		name, s := entryName(t, written), schedule{{Rates: models[written].perMillion()}}
		own[ownKey{name: name}] = s
		if prefix, rest, ok := strings.Cut(name, "/"); ok {
			for _, host := range hostKeys(t.named(prefix), prefix) {
				own[ownKey{host, rest}] = s
			}
		}
	}
	return own
}

// find returns the most specific entry for a call's folded provider and model names, or nil.
func (o ownPrices) find(t *table, providerName, name string) schedule {
	if len(o) == 0 {
		return nil
	}
	names := plainerNames(respell(name))
	for _, host := range append(sellerKeys(t, providerName, name), "") {
		for _, n := range names {
			if s := o[ownKey{host, n}]; s != nil {
				return s
			}
		}
	}
	return nil
}

// sellerKeys returns the hosts under which an entry may price this call, best first.
func sellerKeys(t *table, providerName, name string) []string {
	host := t.host(providerName)
	prefix, _, prefixed := strings.Cut(name, "/")
	route := t.named(prefix)
	// Clients say openai of any compatible endpoint, so the model's name may know better.
	vague := host == nil || host.ID == openAI

	var keys []string
	if route == nil || host != t.byID[openAI] {
		// Of gcp.vertex_ai the last word says most, of ollama.chat the first; azure.ai.openai is not openai.
		for _, word := range slices.Backward(strings.Split(providerName, ".")) {
			if word != "" && t.named(word) == host {
				keys = append(keys, word)
			}
		}
		keys = append(keys, hostKeys(host)...)
	}
	if prefixed {
		keys = append(keys, hostKeys(route, prefix)...)
	}
	if route == nil && splitBedrockID(lastSegment(name)) != nil {
		return append(keys, hostKeys(t.byID[bedrock])...)
	}
	if route == nil && vague {
		return append(keys, hostKeys(t.maker(name))...)
	}
	return keys
}

// hostKeys returns a provider's name as written, then a key that all its aliases share. So gemini/
// and vertex_ai/ entries stay apart, yet either alone prices the model for both.
func hostKeys(p *provider, written ...string) []string {
	if p == nil {
		return written
	}
	return append(written, "/"+p.ID) // no written prefix has a slash
}

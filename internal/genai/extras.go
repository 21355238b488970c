package genai

import (
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/pricing"
	providers "github.com/otel-runguard/runguard/internal/provider"
)

var (
	audioInput, audioOutput, audioCached = newField(), newField(), newField()
	imageInput, imageOutput, imageCached = newField(), newField(), newField()
	compactionInput, compactionOutput    = newField(), newField()
	webSearches, fileSearches            = newField(), newField()

	extraCounts = setOf(audioInput, audioOutput, imageInput, imageOutput, compactionInput, compactionOutput)
)

// countExtras reads the tokens that have a price of their own.
func (r *reading) countExtras() {
	if !r.present.overlaps(&extraCounts) {
		return
	}
	tokens := func(f field) int64 { return r.count(f, providers.MaxCallTokens) }
	r.extras.Audio = pricing.Media{Input: tokens(audioInput), Output: tokens(audioOutput), CacheRead: tokens(audioCached)}
	r.extras.Image = pricing.Media{Input: tokens(imageInput), Output: tokens(imageOutput), CacheRead: tokens(imageCached)}
	if compaction := (pricing.Usage{Input: tokens(compactionInput), Output: tokens(compactionOutput)}); compaction != (pricing.Usage{}) {
		r.extras.Steps = []pricing.Step{{Usage: compaction}}
	}
}

// readExtras adds the provider's own searches, and hands all the extras to the fact.
func (r *reading) readExtras() {
	e := &r.extras
	switch {
	case r.has(webSearches) || r.has(fileSearches):
		e.WebSearches = max(e.WebSearches, r.count(webSearches, providers.MaxSearches))
		e.FileSearches = r.count(fileSearches, providers.MaxSearches)
	case r.has(outputMessages) && e.WebSearches == 0:
		r.countSearchesInReply()
	}
	if !e.IsZero() {
		r.Extras = new(*e)
	}
}

func (r *reading) countSearchesInReply() {
	reply, _ := r.text(outputMessages)
	if !strings.Contains(reply, "_search") {
		return
	}
	for message := range rawjson.Elements(reply) {
		for part := range rawjson.Elements(rawjson.Get(message, "parts")) {
			switch name := providersTool(part); {
			case strings.HasPrefix(name, "web_search") && !browses(part):
				r.extras.WebSearches++
			case name == "file_search":
				r.extras.FileSearches++
			}
		}
	}
}

// providersTool returns the tool that a part calls, if the provider ran it. An app's own tool may have the same name.
func providersTool(part string) string {
	switch rawjson.Inner(rawjson.Get(part, "type")) {
	case "server_tool_call", "server_tool_use":
	case "tool_call":
		issuer, _, _ := strings.Cut(rawjson.Inner(rawjson.Get(part, "id")), "_")
		if issuer != "srvtoolu" && issuer != "ws" && issuer != "fs" && rawjson.Get(part, "builtin") != "true" {
			return ""
		}
	default:
		return ""
	}
	return rawjson.Inner(rawjson.Get(part, "name"))
}

// browses reports whether OpenAI's web search only read a page, which has no fee.
func browses(part string) bool {
	action := rawjson.Get(part, "server_tool_call", "action", "type") + rawjson.Get(part, "arguments", "type")
	return action == `"open_page"` || action == `"find_in_page"`
}

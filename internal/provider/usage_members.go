package provider

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/pricing"
)

// Figures above these are mistakes, and would spend any budget at once.
const (
	// MaxCallTokens bounds each count of one call.
	MaxCallTokens = 1e8
	// MaxCostUSD bounds a cost that a span or a provider reports.
	MaxCostUSD = 1e4
	// MaxSearches bounds the searches of one call.
	MaxSearches = 1e4
)

// statement is the members of a usage object. No two providers give one name different meanings,
// but for the input, so one reader serves them all.
type statement struct {
	// prompt always includes the cache. input may not.
	prompt, input, output, total int64
	// toolInput and thoughts come on top of the input and output. reasoning may be inside the output.
	toolInput, thoughts, reasoning int64
	// cacheRead and cacheWrite are inside the input, and readApart and writtenApart beside it.
	cacheRead, cacheWrite, readApart, writtenApart, writtenForHour int64

	extras     pricing.Extras
	iterations string
	tier       string

	cost, upstreamCost     float64
	fast, regional, ownKey bool
	counted, senseless     bool
}

// memberName is room for a member's name, in the form that its snake_case and camelCase spellings share.
type memberName [32]byte

func (n *memberName) of(key string) []byte {
	folded := n[:0]
	for i := 0; i < len(key) && len(folded) < len(n); i++ {
		if key[i] != '_' {
			folded = append(folded, key[i]|('a'-'A'))
		}
	}
	return folded
}

func (s *statement) read(object string) {
	var n memberName
	for key, value := range rawjson.Members(object) {
		if value == "null" {
			continue
		}
		switch string(n.of(key)) {
		case "prompttokens", "prompttokencount", "totalinputtokens":
			s.prompt, s.counted = s.count(value), true
		case "inputtokens":
			// Some gateways end a stream with an input of zero.
			s.input, s.counted = cmp.Or(s.count(value), s.input), true
		case "completiontokens", "outputtokens", "candidatestokencount", "responsetokencount", "totaloutputtokens":
			s.output, s.counted = s.count(value), true
		case "totaltokens", "totaltokencount":
			s.total, s.counted = s.count(value), true
		case "tooluseprompttokencount", "totaltoolusetokens":
			s.toolInput = s.count(value)
		case "thoughtstokencount", "totalthoughttokens":
			s.thoughts = s.count(value)
		case "reasoningtokens", "thoughtstokens":
			s.reasoning = s.count(value)
		case "cachedcontenttokencount", "cachedcontenttokens", "totalcachedtokens", "promptcachehittokens", "cachedtokens":
			s.cacheRead = s.count(value)
		case "cachereadinputtokens":
			s.readApart = s.count(value)
		case "cachecreationinputtokens", "cachewriteinputtokens":
			s.writtenApart = s.count(value)
		case "cachecreation":
			s.writtenForHour = s.count(rawjson.Get(value, "ephemeral_1h_input_tokens"))
		case "cachedetails":
			s.readLifetimes(value)
		case "prompttokensdetails", "inputtokensdetails", "inputtokendetails":
			s.readInputDetails(value)
		case "cachetokensdetails":
			s.readMedia(value, cachedOf)
		case "completiontokensdetails", "outputtokensdetails", "outputtokendetails", "candidatestokensdetails", "responsetokensdetails":
			s.readMedia(value, outputOf)
			s.reasoning = s.count(rawjson.Get(value, "reasoning_tokens"))
		case "servertooluse":
			s.extras.WebSearches = int64(s.number(rawjson.Get(value, "web_search_requests"), MaxSearches))
		case "iterations":
			s.iterations = value
		case "servicetier", "traffictype":
			s.tier = strings.TrimPrefix(strings.ToLower(rawjson.Inner(value)), "on_demand_")
		case "speed":
			s.fast = value == `"fast"`
		case "inferencegeo":
			s.regional = value == `"us"`
		case "cost":
			if value[0] == '{' {
				value = rawjson.Get(value, "total_cost") // Perplexity
			}
			s.cost = s.number(value, MaxCostUSD)
		case "costdetails":
			s.upstreamCost = s.number(rawjson.Get(value, "upstream_inference_cost"), MaxCostUSD)
		case "isbyok":
			s.ownKey = value == "true"
		}
	}
}

// readLifetimes reads Bedrock's list of cache writes.
func (s *statement) readLifetimes(list string) {
	for entry := range rawjson.Elements(list) {
		if rawjson.Get(entry, "ttl") == `"1h"` {
			s.writtenForHour = s.count(rawjson.Get(entry, "inputTokens"))
		}
	}
}

func (s *statement) readInputDetails(details string) {
	s.readMedia(details, inputOf)
	for key, value := range rawjson.Members(details) {
		switch key {
		case "cached_tokens":
			s.cacheRead = cmp.Or(s.count(value), s.cacheRead)
		case "cache_write_tokens", "cache_creation_tokens":
			s.cacheWrite = cmp.Or(s.count(value), s.cacheWrite)
		case "cache_write_tokens_details":
			s.extras.CacheWriteHalfDay = s.count(rawjson.Get(value, "ttl_12h_tokens"))
		case "cache_creation_token_details": // LiteLLM
			s.writtenForHour = s.count(rawjson.Get(value, "ephemeral_1h_input_tokens"))
		case "cached_tokens_details":
			s.readMedia(value, cachedOf)
		}
	}
}

// side picks one of a medium's counts.
type side uint8

const (
	inputOf side = iota
	outputOf
	cachedOf
)

// readMedia reads OpenAI's object of counts, or Gemini's list of them.
func (s *statement) readMedia(details string, which side) {
	for key, value := range rawjson.Members(details) {
		s.setMedium(key, which, value)
	}
	for entry := range rawjson.Elements(details) {
		count := cmp.Or(rawjson.Get(entry, "tokenCount"), rawjson.Get(entry, "token_count"))
		s.setMedium(rawjson.Inner(rawjson.Get(entry, "modality")), which, count)
	}
}

func (s *statement) setMedium(medium string, which side, count string) {
	var m *pricing.Media
	switch medium {
	case "audio_tokens", "AUDIO":
		m = &s.extras.Audio
	case "image_tokens", "IMAGE":
		m = &s.extras.Image
	case "video_tokens", "VIDEO":
		m = &s.extras.Video
	default:
		return
	}
	*[...]*int64{inputOf: &m.Input, outputOf: &m.Output, cachedOf: &m.CacheRead}[which] = s.count(count)
}

func (s *statement) count(value string) int64 { return int64(s.number(value, MaxCallTokens)) }

// number is zero for a value that is absent or senseless. Protobuf's JSON puts some numbers in quotes.
func (s *statement) number(value string, highest float64) float64 {
	if value == "" || value == "null" || value == "0" {
		return 0
	}
	n, err := strconv.ParseFloat(strings.Trim(value, `"`), 64)
	if err == nil && n >= 0 && n <= highest {
		return n
	}
	s.senseless = true
	return 0
}

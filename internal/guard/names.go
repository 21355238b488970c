package guard

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/session"
)

const (
	maxNameBytes = 128
	maxIDBytes   = 256
	cacheSlots   = 256
)

// cleanText returns text if it is valid UTF-8 and at most most bytes. Text that
// has to change ends in a digest of the original, so it stays distinct.
func cleanText(text string, most int) string {
	if len(text) <= most && utf8.ValidString(text) {
		return text
	}
	suffix := fmt.Sprintf("~%016x", xxh3.HashString(text))
	return strings.ToValidUTF8(text[:min(len(text), most-len(suffix))], "") + suffix
}

// names hands out copies of strings from spans, which would otherwise keep a
// whole request alive. Recent ones are reused.
type names struct {
	recent [cacheSlots]string
	keys   [cacheSlots]*session.Key
}

func (b *batch) name(text string) string {
	if text == "" {
		return ""
	}
	slot := &b.names.recent[xxh3.HashString(text)%cacheSlots]
	if *slot != text {
		*slot = strings.Clone(b.clean(text, maxNameBytes))
	}
	return *slot
}

func (b *batch) clean(text string, most int) string {
	if len(text) > most {
		b.counts.limitHits[limitTextBytes]++
	}
	return cleanText(text, most)
}

func (b *batch) key(found genai.SessionKey, scope string) *session.Key {
	if found.ID == "" {
		return nil
	}
	slot := &b.names.keys[xxh3.HashString(found.ID)%cacheSlots]
	if k := *slot; k == nil || k.ID != found.ID || k.Rank != found.Rank || k.Scope != scope {
		*slot = session.NewKey(scope, b.clean(found.ID, maxIDBytes), found.Rank)
	}
	return *slot
}

// keyFor returns the key of a session that a person or program names.
func keyFor(scope, id string) *session.Key {
	return session.NewKey(strings.Clone(cleanText(scope, maxIDBytes)), cleanText(id, maxIDBytes), 0)
}

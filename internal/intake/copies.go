package intake

import (
	"strings"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const cacheSlots, originSlots = 256, 1024

// copies has recent copies of what spans say, which would otherwise keep a whole request alive.
type copies struct {
	names   [cacheSlots]string
	keys    [cacheSlots]*tracetree.Key
	origins [originSlots]cachedOrigin
	labels  *tracetree.Labels
}

func (b *Batch) name(text string) string {
	if text == "" {
		return ""
	}
	slot := &b.copies.names[xxh3.HashString(text)%cacheSlots]
	if *slot != text {
		*slot = strings.Clone(b.clean(text, names.MaxName))
	}
	return *slot
}

func (b *Batch) clean(text string, most int) string {
	if len(text) > most {
		b.LongTexts++
	}
	return names.Clean(text, most)
}

func (b *Batch) key(found genai.SessionKey, scope string) *tracetree.Key {
	if found.ID == "" {
		return nil
	}
	slot := &b.copies.keys[xxh3.HashString(found.ID)%cacheSlots]
	if k := *slot; k == nil || k.ID != found.ID || k.Rank != found.Rank || k.Scope != scope {
		*slot = tracetree.NewKey(scope, b.clean(found.ID, names.MaxID), found.Rank)
		keys := b.SessionKeys
		(*slot).Chosen = int(found.Rank) < len(keys) && keys[found.Rank] != genai.ConversationKey
	}
	return *slot
}

// labels returns those of the attributes that budgets are kept by, or nil.
func (b *Batch) labels(attributes pcommon.Map) *tracetree.Labels {
	if len(b.LabelKeys) == 0 {
		return nil
	}
	return b.findLabels(attributes)
}

func (b *Batch) findLabels(attributes pcommon.Map) *tracetree.Labels {
	// Most spans have none, or those of the last that had any.
	last, same, some := b.copies.labels, true, false
	for _, key := range b.LabelKeys {
		text := textOf(attributes, key)
		same, some = same && text == last.Get(key), some || text != ""
	}
	if !some {
		return nil
	}
	if !same {
		labels := tracetree.NewLabels()
		for _, key := range b.LabelKeys {
			if text := textOf(attributes, key); text != "" {
				*labels = append(*labels, tracetree.Label{Name: key, Value: strings.Clone(b.clean(text, names.MaxID))})
			}
		}
		b.copies.labels = labels
	}
	return b.copies.labels
}

func textOf(attributes pcommon.Map, key string) string {
	value, ok := attributes.Get(key)
	if !ok {
		return ""
	}
	if text := value.Str(); text != "" {
		return text
	}
	return value.AsString()
}

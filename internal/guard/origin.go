package guard

import (
	"math/bits"
	"net/url"
	"strings"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/session"
)

const (
	serviceNameKey = "service.name"
	unknownService = "unknown_service"
	// maxResourceBytes bounds the copy of a resource that is kept for trips.
	maxResourceBytes = 8 << 10
	originSlots      = 1024
)

type cachedOrigin struct {
	hash   uint64
	origin *session.Origin
}

func (b *batch) serviceOf(resource pcommon.Resource) string {
	if value, ok := resource.Attributes().Get(serviceNameKey); ok && value.AsString() != "" {
		return b.name(value.AsString())
	}
	return unknownService
}

// ScopeOf returns the values of a resource's session.scope attributes, escaped
// as in a URL path and joined by slashes. It is empty if there are none.
func (g *Guard) ScopeOf(resource pcommon.Resource) string {
	if len(g.scopeKeys) == 0 {
		return ""
	}
	values := make([]string, len(g.scopeKeys))
	for i, key := range g.scopeKeys {
		if value, ok := resource.Attributes().Get(key); ok {
			values[i] = url.PathEscape(value.AsString())
		}
	}
	return strings.Clone(cleanText(strings.TrimRight(strings.Join(values, "/"), "/"), maxIDBytes))
}

// originOf returns a private copy of a resource. Trips need one because some come long after their span.
func (b *batch) originOf(resource pcommon.Resource, scope string) *session.Origin {
	var hash uint64
	for key, value := range resource.Attributes().All() {
		content := uint64(value.Int())
		if value.Type() != pcommon.ValueTypeInt {
			content = xxh3.HashString(value.AsString())
		}
		hash += xxh3.HashString(key) * (bits.RotateLeft64(content, 1) | 1)
	}
	slot := &b.origins[hash>>8%originSlots]
	if slot.origin == nil || slot.hash != hash {
		*slot = cachedOrigin{hash, &session.Origin{Service: b.serviceOf(resource), Scope: scope, Resource: b.encodeResource(resource)}}
	}
	return slot.origin
}

func (b *batch) encodeResource(resource pcommon.Resource) []byte {
	holder := ptrace.NewTraces()
	resource.CopyTo(holder.ResourceSpans().AppendEmpty().Resource())
	encoded, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(holder)
	if err != nil || len(encoded) > maxResourceBytes {
		b.counts.limitHits[limitResourceBytes]++
		return nil
	}
	return encoded
}

// ResourceDigest is the same for trips with the same Resource.
func (t *Trip) ResourceDigest() uint64 { return xxh3.HashSeed(t.resource, xxh3.HashString(t.Service)) }

// Resource decodes the offending span's resource. If no copy was kept, that is only the service's name.
func (t *Trip) Resource() pcommon.Resource {
	holder, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(t.resource)
	if err == nil && holder.ResourceSpans().Len() > 0 {
		return holder.ResourceSpans().At(0).Resource()
	}
	named := pcommon.NewResource()
	named.Attributes().PutStr(serviceNameKey, t.Service)
	return named
}

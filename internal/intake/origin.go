package intake

import (
	"math/bits"
	"net/url"
	"strings"

	"github.com/zeebo/xxh3"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/tracetree"
)

const (
	// UnknownService stands for a service that has no name.
	UnknownService = "unknown_service"
	// maxResourceBytes bounds the copy of a resource that is kept for trips.
	maxResourceBytes = 8 << 10
)

type cachedOrigin struct {
	hash   uint64
	origin *tracetree.Origin
}

func (b *Batch) serviceOf(resource pcommon.Resource) string {
	if service := textOf(resource.Attributes(), names.ServiceKey); service != "" {
		return b.name(service)
	}
	return UnknownService
}

// ScopeOf returns the values of a resource's session.scope attributes, escaped
// as in a URL path and joined by slashes. It is empty if there are none.
func (r *Reader) ScopeOf(resource pcommon.Resource) string {
	if len(r.ScopeKeys) == 0 {
		return ""
	}
	values := make([]string, len(r.ScopeKeys))
	for i, key := range r.ScopeKeys {
		values[i] = textOf(resource.Attributes(), key)
	}
	return strings.Clone(names.Join(values))
}

// PutScope gives a resource the attributes that a scope stands for, as far as it has values for them.
func (r *Reader) PutScope(resource pcommon.Resource, scope string) {
	keys := r.ScopeKeys
	for i, value := range strings.SplitN(scope, "/", len(keys)) {
		if plain, err := url.PathUnescape(value); err == nil && plain != "" {
			resource.Attributes().PutStr(keys[i], plain)
		}
	}
}

// originOf returns a private copy of a resource. Trips need one because some come long after their span.
func (b *Batch) originOf(resource pcommon.Resource, scope string) *tracetree.Origin {
	var hash uint64
	for key, value := range resource.Attributes().All() {
		content := uint64(value.Int())
		if value.Type() != pcommon.ValueTypeInt {
			content = xxh3.HashString(value.AsString())
		}
		hash += xxh3.HashString(key) * (bits.RotateLeft64(content, 1) | 1)
	}
	slot := &b.copies.origins[hash>>8%originSlots]
	if slot.origin == nil || slot.hash != hash {
		*slot = cachedOrigin{hash, &tracetree.Origin{Service: b.serviceOf(resource), Scope: scope, Resource: b.encodeResource(resource), Labels: b.labels(resource.Attributes())}}
	}
	return slot.origin
}

func (b *Batch) encodeResource(resource pcommon.Resource) []byte {
	holder := ptrace.NewTraces()
	resource.CopyTo(holder.ResourceSpans().AppendEmpty().Resource())
	encoded, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(holder)
	if err != nil || len(encoded) > maxResourceBytes {
		b.LargeResources++
		return nil
	}
	return encoded
}

package hooks

import (
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
)

// tellerHold is how long a session's steps are left to whoever told of the last.
const tellerHold = 10 * time.Minute

// DropRetold takes out the steps of sessions that another teller speaks for. A program's
// own hooks, a gateway's and the proxy may all see the same calls, and would make them look repeated.
func (r *Reader) DropRetold(traces ptrace.Traces, teller string) {
	for _, group := range traces.ResourceSpans().All() {
		group.ScopeSpans().RemoveIf(func(step ptrace.ScopeSpans) bool {
			return step.Scope().Name() == genai.HookScope && step.Spans().Len() > 0 && !r.speaksFor(keyOf(teller), step.Spans().At(0))
		})
	}
}

func (r *Reader) speaksFor(teller key, span ptrace.Span) bool {
	id, named := span.Attributes().Get(SessionKey(false))
	if !named {
		return true
	}
	session, now := keyOf("teller", id.Str()), r.now()
	last, known := r.notes.get(session)
	if known && last.digest != teller && now.Sub(last.end) < tellerHold {
		return false
	}
	r.notes.put(session, note{end: now, digest: teller})
	return true
}

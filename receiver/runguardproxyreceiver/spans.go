package runguardproxyreceiver

import (
	"cmp"
	"crypto/rand"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/hooks"
	"github.com/otel-runguard/runguard/internal/names"
	"github.com/otel-runguard/runguard/internal/provider"
)

// describeCaller puts the baggage where session.scope and session.keys find it.
func (c *call) describeCaller(resource pcommon.Resource) {
	for _, m := range c.from.baggage {
		resource.Attributes().PutStr(m.key, m.value)
	}
}

func proxySpans(resource ptrace.ResourceSpans) ptrace.SpanSlice {
	scoped := resource.ScopeSpans().AppendEmpty()
	scoped.Scope().SetName(genai.ProxyScope)
	return scoped.Spans()
}

// newSpan adds a span in a trace of its own.
func newSpan(spans ptrace.SpanSlice, name string, start, end time.Time) ptrace.Span {
	var ids [24]byte
	// It never fails.
	_, _ = rand.Read(ids[:])
	span := spans.AppendEmpty()
	span.SetName(name)
	span.SetTraceID(pcommon.TraceID(ids[:16]))
	span.SetSpanID(pcommon.SpanID(ids[16:]))
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(end))
	return span
}

// describeUnread has the engine name the service's blind spot.
func (c *call) describeUnread(resource ptrace.ResourceSpans) {
	now := c.now()
	newSpan(proxySpans(resource), "unread", now, now).Attributes().PutStr(genai.UnreadKey, string(c.gap))
}

// spans returns the call's span, and that of the run which it ends if the caller has no trace of its own.
func (c *call) spans() (all ptrace.Traces, call ptrace.Span) {
	all = ptrace.NewTraces()
	resource := all.ResourceSpans().AppendEmpty()
	c.describeCaller(resource.Resource())
	spans, start := proxySpans(resource), c.start
	if c.route.Fetches != "" {
		start = c.place.Pending
	}
	call = newSpan(spans, strings.TrimSpace(c.route.API.Operation+" "+c.route.Model), start, c.end)
	c.describe(call)

	runTrace, runSpan := c.place.RunIDs()
	switch asks := len(c.reply.Calls) > 0; {
	case c.from.parent.IsValid():
		call.SetTraceID(pcommon.TraceID(c.from.parent.TraceID()))
		call.SetParentSpanID(pcommon.SpanID(c.from.parent.SpanID()))
	case asks || c.place.InRun:
		call.SetTraceID(runTrace)
		call.SetParentSpanID(runSpan)
		if !asks && c.failure == "" && !c.reply.Background {
			run := newSpan(spans, "invoke_agent", c.place.Began, c.end)
			run.SetTraceID(runTrace)
			run.SetSpanID(runSpan)
			c.describeSession(run.Attributes(), "invoke_agent")
		}
	}
	return all, call
}

func (c *call) describeSession(attributes pcommon.Map, operation string) {
	attributes.PutStr("gen_ai.operation.name", operation)
	attributes.PutStr(hooks.SessionKey(c.place.Guessed), c.place.Session)
	attributes.PutBool("runguard.gated", true)
}

func (c *call) describe(span ptrace.Span) {
	span.SetKind(ptrace.SpanKindClient)
	attributes := span.Attributes()
	attributes.EnsureCapacity(24)
	for _, m := range c.from.baggage {
		// A caller must not be able to say what its call cost.
		if m.key != names.ServiceKey && !genai.Describes(m.key) {
			attributes.PutStr(m.key, m.value)
		}
	}
	c.describeSession(attributes, c.route.API.Operation)
	putText(attributes, genai.CallIDKey, c.hold)
	putText(attributes, "gen_ai.provider.name", c.route.API.Provider)
	putText(attributes, "server.address", c.upstream.url.Hostname())
	putCount(attributes, "server.port", int64(c.upstream.port))
	putText(attributes, "gen_ai.request.model", c.route.Model)
	putText(attributes, "openai.request.service_tier", c.sent.tier)
	putText(attributes, "gen_ai.response.model", c.reply.Model)
	putText(attributes, "gen_ai.response.id", c.reply.ID)
	putText(attributes, "openai.response.service_tier", c.reply.Tier)
	putCount(attributes, "http.response.status_code", int64(c.status))
	putFlag(attributes, "runguard.auxiliary", c.route.Auxiliary)
	putFlag(attributes, "runguard.refetched", c.route.Fetches != "")
	if reason := c.finishReason(); reason != "" {
		attributes.PutEmptySlice("gen_ai.response.finish_reasons").AppendEmpty().SetStr(reason)
	}
	if !c.firstEvent.IsZero() {
		attributes.PutDouble("gen_ai.response.time_to_first_chunk", c.firstEvent.Sub(c.start).Seconds())
	}
	if c.failure != "" {
		span.Status().SetCode(ptrace.StatusCodeError)
		attributes.PutStr("error.type", c.failure)
	}
	c.describeUsage(attributes)
}

// finishReason is tool_calls also for the APIs that only say that they have stopped.
func (c *call) finishReason() string {
	if len(c.reply.Calls) > 0 && strings.EqualFold(cmp.Or(c.reply.FinishReason, "stop"), "stop") {
		return "tool_calls"
	}
	return c.reply.FinishReason
}

func (c *call) describeUsage(attributes pcommon.Map) {
	putCount(attributes, "runguard.web_searches", int64(c.reply.WebSearches))
	putCount(attributes, "runguard.file_searches", int64(c.reply.FileSearches))
	usage, read := provider.ReadUsage(c.reply.Usage)
	brokeOff := c.failure != "" || c.route.Stream && c.reply.FinishReason == ""
	if !read || brokeOff {
		// The engine estimates from these what the provider has not counted.
		putCount(attributes, "runguard.input_bytes", int64(c.sent.bytes))
		putCount(attributes, "runguard.output_bytes", int64(c.reply.Bytes))
	}
	if !read {
		return
	}
	total := usage.Total()
	attributes.PutStr("runguard.usage", c.reply.Usage)
	attributes.PutInt("gen_ai.usage.input_tokens", total.Input)
	attributes.PutInt("gen_ai.usage.output_tokens", total.Output)
	putCount(attributes, "gen_ai.usage.cache_read.input_tokens", total.CacheRead)
	putCount(attributes, "gen_ai.usage.cache_creation.input_tokens", total.CacheWrite)
}

func putText(attributes pcommon.Map, key, value string) {
	if value != "" {
		attributes.PutStr(key, value)
	}
}

func putCount(attributes pcommon.Map, key string, value int64) {
	if value != 0 {
		attributes.PutInt(key, value)
	}
}

func putFlag(attributes pcommon.Map, key string, set bool) {
	if set {
		attributes.PutBool(key, true)
	}
}

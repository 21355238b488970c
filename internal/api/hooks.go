package api

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"time"

	"github.com/otel-runguard/runguard/internal/hooks"
	"github.com/otel-runguard/runguard/internal/query"
)

// Both programs take any status but 200 for a fault of the hook, so a refusal is a 200 as well.

type claudeCodeAnswer struct {
	Continue   *bool              `json:"continue,omitempty"`
	StopReason string             `json:"stopReason,omitempty"`
	Output     *claudeCodeWarning `json:"hookSpecificOutput,omitempty"`
}

type claudeCodeWarning struct {
	Event   string `json:"hookEventName"`
	Message string `json:"additionalContext"`
}

func (g Gate) claudeCode(w http.ResponseWriter, r *http.Request) {
	event, ok := readHook(w, r, g.Hooks.ClaudeCode)
	if !ok {
		return
	}
	var answer claudeCodeAnswer
	switch v := g.judge(r, event); {
	case v.Decision == query.Refuse && event.Name == "SessionEnd":
		// Under --print a stop shows nothing, and this is the one hook whose failure is printed.
		WriteError(w, http.StatusForbidden, stopReason(v))
		return
	case v.Decision == query.Refuse:
		answer = claudeCodeAnswer{Continue: new(false), StopReason: stopReason(v)}
	case v.Warning != nil && g.Hooks.Warns(event, v.Warning.ID):
		answer.Output = &claudeCodeWarning{event.Name, v.Warning.Message}
	}
	writeJSON(w, http.StatusOK, answer)
}

// stopReason is shown to the person at the terminal.
func stopReason(v *verdict) string {
	next := "An operator can reset the session."
	if v.Cooldown != nil {
		next = fmt.Sprintf("It can go on in %s.", time.Duration(math.Ceil(*v.Cooldown))*time.Second)
	}
	return fmt.Sprintf("RunGuard stopped this session. %s %s", v.Error.Message, next)
}

type liteLLMAnswer struct {
	Action string `json:"action"`
	Reason string `json:"blocked_reason,omitempty"`
}

func (g Gate) liteLLM(w http.ResponseWriter, r *http.Request) {
	event, ok := readHook(w, r, g.Hooks.LiteLLM)
	if !ok {
		return
	}
	answer := liteLLMAnswer{Action: "NONE"}
	if v := g.judge(r, event); v.Decision == query.Refuse {
		answer = liteLLMAnswer{Action: "BLOCKED", Reason: v.Error.Message}
	}
	writeJSON(w, http.StatusOK, answer)
}

// readHook answers the request itself if it cannot be read.
func readHook(w http.ResponseWriter, r *http.Request, read func([]byte) (*hooks.Event, error)) (*hooks.Event, bool) {
	if mediaType(r) != jsonType {
		WriteError(w, http.StatusUnsupportedMediaType, "Content-Type must be "+jsonType)
		return nil, false
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		writeBodyError(w, fmt.Errorf("the body cannot be read: %w", err))
		return nil, false
	}
	event, err := read(body)
	if err != nil {
		writeBodyError(w, err)
	}
	return event, err == nil
}

// judge has the engine read what a hook tells. Only a hook that a model call follows gets a verdict:
// to refuse a reply that has been paid for would save nothing.
func (g Gate) judge(r *http.Request, event *hooks.Event) *verdict {
	if !event.Asks {
		return &verdict{Decision: query.Allow}
	}
	event.Service = cmp.Or(g.identify(r).Service, event.Service)
	// The caller of a gateway names itself as it would to the gate.
	asker := r.Clone(r.Context())
	for _, name := range identityHeaders {
		for _, value := range event.Header.Values(name) {
			asker.Header.Add(name, value)
		}
	}
	q := g.identify(asker)
	q.SessionIDs = append([]string{event.Session}, q.SessionIDs...)
	spans := event.Spans()
	resource := spans.ResourceSpans().At(0).Resource()
	g.Guard.Intake().PutScope(resource, q.Scope)
	q.Scope = g.Guard.Intake().ScopeOf(resource)
	if q.Service == "" {
		q.Service = event.Service
	}
	g.Hooks.DropRetold(spans, r.Pattern)
	g.Observe(r.Context(), spans)
	return g.admit(q, nil)
}

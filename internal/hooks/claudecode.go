package hooks

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
)

// maxToolTime keeps a reported duration from dating a call to before the collector could know of it.
const maxToolTime = 24 * time.Hour

// ClaudeCode reads one of Claude Code's HTTP hooks.
//
// PostToolBatch has all the calls of one reply, also those that never ran, and is
// the last word before the next model call. Only PostToolUse and
// PostToolUseFailure say how long each call took, which tells waiting from looping.
func (r *Reader) ClaudeCode(body []byte) (*Event, error) {
	text, err := object(body)
	if err != nil {
		return nil, err
	}
	var name, session, promptID, agent, prompt, calls, callID, took, interrupted string
	pick(text, map[string]*string{
		"hook_event_name": &name, "session_id": &session, "prompt_id": &promptID, "agent_id": &agent, "prompt": &prompt,
		"tool_calls": &calls, "tool_use_id": &callID, "duration_ms": &took, "is_interrupt": &interrupted,
	})
	e := &Event{Name: unquote(name), Service: "claude-code", Session: unquote(session), run: keyOf(session, promptID, agent)}
	if e.Name == "" || e.Session == "" {
		return nil, errors.New("the body has no hook_event_name or no session_id, so it is not from Claude Code's hooks")
	}
	now := r.now()
	switch e.Name {
	case "UserPromptSubmit":
		e.Asks = true
		r.notes.put(e.run, note{end: now, digest: keyOf(prompt)})
	case "SubagentStart":
		// The hook does not give its task, so each sub-agent is taken to have its own.
		r.notes.put(e.run, note{end: now, digest: e.run})
	case "PostToolUse", "PostToolUseFailure":
		r.notes.put(e.run.with(callID), note{
			start: now.Add(-milliseconds(took)), end: now, failed: e.Name != "PostToolUse", cancelled: interrupted == "true",
		})
	case "Stop", "SubagentStop":
		// Another hook may tell the agent to keep going, and then no tool call need ever come.
		e.Asks = true
	case "SessionEnd":
		e.Asks = true
	case "PostToolBatch":
		e.Asks, e.step = true, r.claudeCodeStep(e.run, calls, now)
	}
	return e, nil
}

func milliseconds(number string) time.Duration {
	n, _ := strconv.ParseFloat(number, 64)
	return time.Duration(min(max(n, 0)*float64(time.Millisecond), float64(maxToolTime)))
}

// claudeCodeStep dates the reply from the hook before it to the start of its first call.
func (r *Reader) claudeCodeStep(run key, calls string, now time.Time) step {
	before, known := r.notes.swap(run, note{end: now})
	s := step{id: run, end: now, heard: before.digest}
	for text := range rawjson.Elements(calls) {
		var id, tool, input, response string
		pick(text, map[string]*string{"tool_use_id": &id, "tool_name": &tool, "tool_input": &input, "tool_response": &response})
		if len(s.calls) == maxCalls || unquote(tool) == "" {
			break
		}
		c := call{id: unquote(id), tool: unquote(tool), arguments: input, result: rawjson.Text(response), start: now, end: now}
		// An older note is that of an earlier call with the same id.
		if ran, found := r.notes.get(run.with(id)); found && !ran.end.Before(before.end) {
			c.start, c.end, c.failed, c.cancelled = slices.MaxFunc([]time.Time{ran.start, before.end}, time.Time.Compare), ran.end, ran.failed, ran.cancelled
		}
		c.undoClaudeCode()
		if c.start.Before(s.end) {
			s.end = c.start
		}
		s.id, s.calls = s.id.with(id), append(s.calls, c)
	}
	s.start = before.end
	if !known {
		s.start = s.end.Add(-time.Millisecond)
	}
	return s
}

const reminder = "<system-reminder>"

// undoClaudeCode takes out what Claude Code adds to a call, which would make equal calls differ. A gateway sees it too.
func (c *call) undoClaudeCode() {
	if c.tool == "Bash" && rawjson.Get(c.arguments, "command") != "" {
		// The model words the description anew each time.
		c.arguments = "{" + rawjson.Without(c.arguments, "description") + "}"
	}
	// One reminder counts the tokens that are left.
	for strings.HasSuffix(strings.TrimSpace(c.result), "</system-reminder>") {
		at := strings.LastIndex(c.result, "\n\n"+reminder)
		if at < 0 {
			break
		}
		c.result = c.result[:at]
	}
	// A call that was turned down before it ran has no hook of its own.
	c.failed = c.failed || strings.HasPrefix(c.result, "<tool_use_error>")
}

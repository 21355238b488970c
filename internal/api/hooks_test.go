package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/detect"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/query"
	"github.com/otel-runguard/runguard/internal/spantest"
)

type object = map[string]any

const (
	claudeCodeRoute = "/v1/hooks/claude-code"
	liteLLMRoute    = "/beta/litellm_basic_guardrail_api"
	// modelTime is longer than a pause, so that a slow model is not taken for a waiting agent.
	modelTime = 8 * time.Second
)

func (r *rig) hook(route string, body object) reply {
	r.t.Helper()
	text, err := json.Marshal(body)
	require.NoError(r.t, err)
	answer := r.do(r.gate.Handler(), http.MethodPost, route, string(text), "Content-Type: "+jsonType)
	require.Equal(r.t, http.StatusOK, answer.status, answer.text)
	return answer
}

// hooked is a program that posts its hooks. step has it make one call, and returns why it was stopped, if it was.
type hooked interface {
	step(arguments, result string, took time.Duration) string
}

type claudeCode struct {
	*rig
	agent string
	calls int
	last  reply
}

func newClaudeCode(r *rig) *claudeCode {
	c := &claudeCode{rig: r}
	c.send("UserPromptSubmit", object{"prompt": "secret prompt"})
	return c
}

func (c *claudeCode) send(event string, fields object) reply {
	body := object{"hook_event_name": event, "session_id": "s", "prompt_id": "p", "agent_id": c.agent}
	maps.Copy(body, fields)
	c.last = c.hook(claudeCodeRoute, body)
	return c.last
}

func (c *claudeCode) step(arguments, result string, took time.Duration) string {
	c.calls++
	id := fmt.Sprint("toolu_", c.agent, c.calls)
	c.wait(modelTime + took)
	ending := "PostToolUse"
	if strings.HasPrefix(result, "Exit code") {
		ending = "PostToolUseFailure"
	}
	assert.Empty(c.t, c.send(ending, object{"tool_use_id": id, "duration_ms": took.Milliseconds()}).body)
	input := object{"command": arguments, "description": fmt.Sprint("Try number ", c.calls)}
	call := object{"tool_use_id": id, "tool_name": "Bash", "tool_input": input, "tool_response": result}
	reason, _ := c.send("PostToolBatch", object{"tool_calls": []object{call}}).body["stopReason"].(string)
	return reason
}

type liteLLM struct {
	*rig
	// session is empty for an app that names none.
	session  string
	headers  object
	messages []object
	callID   func(n int) string
	request  string
}

func newLiteLLM(r *rig, session, prompt string) *liteLLM {
	l := &liteLLM{
		rig: r, session: session, headers: object{}, messages: []object{{"role": "user", "content": prompt}},
		callID: func(n int) string { return fmt.Sprint("call_", prompt, n) },
	}
	if session != "" {
		l.headers["x-litellm-session-id"] = session
	}
	l.ask()
	return l
}

func (l *liteLLM) ask() string {
	l.request = fmt.Sprintf("%036d", len(l.decisions))
	session := l.session
	if session == "" {
		session = l.request
	}
	answer := l.hook(liteLLMRoute, object{
		"input_type": "request", "litellm_call_id": l.request, "litellm_trace_id": session,
		"structured_messages": l.messages, "request_headers": l.headers,
	})
	reason, _ := answer.body["blocked_reason"].(string)
	assert.Equal(l.t, reason != "", answer.body["action"] == "BLOCKED")
	return reason
}

func (l *liteLLM) step(arguments, result string, took time.Duration) string {
	id := l.callID(len(l.messages))
	calls := []object{{"id": id, "function": object{"name": "Bash", "arguments": fmt.Sprintf(`{"command": %q}`, arguments)}}}
	l.wait(modelTime)
	answer := l.hook(liteLLMRoute, object{"input_type": "response", "litellm_call_id": l.request, "tool_calls": calls})
	assert.Equal(l.t, "NONE", answer.body["action"])
	l.wait(took)
	l.messages = append(l.messages,
		object{"role": "assistant", "tool_calls": calls}, object{"role": "tool", "tool_call_id": id, "content": result})
	return l.ask()
}

func eachProgram(t *testing.T, test func(*testing.T, *rig, hooked), configure ...func(*guard.Config)) {
	t.Run("claude-code", func(t *testing.T) {
		r := newRig(t, configure...)
		test(t, r, newClaudeCode(r))
	})
	t.Run("litellm", func(t *testing.T) {
		r := newRig(t, configure...)
		test(t, r, newLiteLLM(r, "s", "secret prompt"))
	})
}

// stoppedAt returns how many steps were made, up to 20, and why no more.
func stoppedAt(step func(n int) string) (int, string) {
	for n := 1; n < 20; n++ {
		if reason := step(n); reason != "" {
			return n, reason
		}
	}
	return 20, ""
}

func repeating(program hooked) func(int) string {
	return func(int) string { return program.step("secret argument", "secret result", time.Millisecond) }
}

func TestHooksStopALoopThatIsNotTraced(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		steps, reason := stoppedAt(repeating(program))
		assert.Equal(t, 4, steps)
		assert.Contains(t, reason, `Tool "Bash" was called 4 times`)
		assert.Contains(t, reason, refusalCode)
		session := r.get("/v1/sessions/s")
		assert.Contains(t, t.Name(), session.body["service"])
		assert.EqualValues(t, 4, session.body["tool_calls"])
		assert.NotContains(t, session.text+reason, "secret")
	})
}

func TestHooksLetDifferentCallsAndResultsGoOn(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		for n := range 20 {
			require.Empty(t, program.step(fmt.Sprint("touch file", n), "", 0))
		}
		for _, word := range strings.Fields("queued fetching building testing packing done") {
			require.Empty(t, program.step("status", word, 0))
		}
		assert.Empty(t, r.trips)
	})
}

func TestHooksStopNothingInObserveMode(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		_, reason := stoppedAt(repeating(program))
		assert.Empty(t, reason)
		assert.Contains(t, r.decisions, query.WouldRefuse)
	}, func(c *guard.Config) { c.Mode = policy.Observe })
}

func TestClaudeCodeIsWarnedOnceAndThenStopped(t *testing.T) {
	c := newClaudeCode(newRig(t, func(c *guard.Config) { c.Detectors.ToolStorm.Action = detect.Warn }))
	var warnedAt []int
	steps, _ := stoppedAt(func(n int) string {
		reason := c.step("ls", "a", 0)
		if output, warned := c.last.body["hookSpecificOutput"].(object); warned {
			assert.Equal(t, "PostToolBatch", output["hookEventName"])
			assert.Contains(t, output["additionalContext"], `"Bash"`)
			warnedAt = append(warnedAt, n)
		}
		return reason
	})
	assert.Equal(t, []int{4}, warnedAt)
	assert.Equal(t, 7, steps)
}

func TestAHookedSessionHasTheScopeThatItsRequestsName(t *testing.T) {
	r := newRig(t, scopedBy("service.name", "tenant"))
	l := newLiteLLM(r, "s", "prompt")
	l.headers[scopeHeader] = "/eu west"
	steps, _ := stoppedAt(repeating(l))
	assert.Equal(t, 4, steps)
	assert.Equal(t, http.StatusForbidden, r.ask("?session=s&scope=litellm/eu+west").status)
	assert.Equal(t, http.StatusOK, r.ask("?session=s&scope=litellm/us").status)
}

func TestHooksStopALoopWithNoisyResults(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		steps, reason := stoppedAt(func(n int) string {
			return program.step("curl export", fmt.Sprintf("not found at %s, took %dms", r.now.Format(time.RFC3339), 31*n), 0)
		})
		assert.Equal(t, 11, steps, "a new reply, six stale ones, three after the warning, and one to show that the last was whole")
		assert.Contains(t, reason, "no_progress")
	})
}

func TestHooksSpareAPollThatWaits(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		_, reason := stoppedAt(func(int) string { return program.step("sleep 30; status", "running", 30*time.Second) })
		assert.Empty(t, reason)
		assert.Empty(t, r.trips)
	})
}

// exportStep sends the spans that a program would, for a step that ends now.
func (r *rig) exportStep(arguments, result string, took time.Duration, usd float64) {
	r.app.Now = r.now.Add(-modelTime - took)
	r.play(spantest.Agent("coder",
		spantest.Chat(100, 10).Costing(usd).Session("s").Lasting(modelTime-time.Millisecond),
		spantest.Tool("Bash", fmt.Sprintf(`{"command": %q}`, arguments), result).Session("s"),
	).Session("s"))
}

func TestACallKnownFromAHookAndASpanCountsOnce(t *testing.T) {
	for _, spanFirst := range []bool{false, true} {
		eachProgram(t, func(t *testing.T, r *rig, program hooked) {
			steps, _ := stoppedAt(func(int) string {
				if spanFirst {
					r.exportStep("ls", "a", 0, 0.25)
				} else {
					defer r.exportStep("ls", "a", 0, 0.25)
				}
				return program.step("ls", "a", 0)
			})
			assert.Equal(t, 4, steps)
			assert.Len(t, r.trips, 1)
			assert.Subset(t, r.get("/v1/sessions/s").body, object{"service": "shop", "tool_calls": 4.0, "model_calls": 4.0, "cost_usd": 1.0})
		})
	}
}

func TestAHooksReplyIsNoDuplicateOfTheCallThatHasTheCost(t *testing.T) {
	r := newRig(t)
	r.app.Service = "claude-code"
	c := newClaudeCode(r)
	for _, file := range []string{"a", "b", "c"} {
		c.step("cat "+file, file, 0)
		r.exportStep("cat "+file, file, 0, 0.25)
	}
	assert.Subset(t, r.get("/v1/sessions/s").body, object{"model_calls": 3.0, "cost_usd": 0.75})
}

func TestAHookedWaitIsChargedWhatItsSpansCost(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		_, reason := stoppedAt(func(int) string {
			defer r.exportStep("sleep 30; status", "running", 30*time.Second, 0.2)
			return program.step("sleep 30; status", "running", 30*time.Second)
		})
		assert.Contains(t, reason, "no_progress")
		assert.Equal(t, "waiting", r.trips[0].Pattern)
	})
}

func TestSpansAreJudgedAgainOnceHooksHaveStopped(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		program.step("ls", "a", 0)
		r.wait(11 * time.Minute)
		r.play(storm("s"))
		assert.Equal(t, http.StatusForbidden, r.ask("?session=s").status)
	})
}

func TestHooksWithoutSpansAreNamedAsBlindToSpend(t *testing.T) {
	eachProgram(t, func(t *testing.T, r *rig, program hooked) {
		stoppedAt(func(n int) string { return program.step(fmt.Sprint("touch file", n), "", 0) })
		spots := r.gate.Guard.BlindSpots()
		require.Len(t, spots, 1)
		assert.Contains(t, spots[0].Detectors, "budget")
		assert.Subset(t, r.get("/v1/sessions/s").body, object{"model_calls": 0.0, "cost_usd": 0.0})
	})
}

func TestClaudeCodeRefusesAPromptWhileTheBreakerIsOpen(t *testing.T) {
	r := newRig(t)
	c := newClaudeCode(r)
	r.act("s/block", `{"duration": "90s"}`)
	answer := c.send("UserPromptSubmit", nil)
	assert.Equal(t, false, answer.body["continue"])
	assert.Contains(t, answer.body["stopReason"], "in 1m30s")
	assert.Equal(t, false, c.send("Stop", nil).body["continue"], "another hook may say to keep going")
	r.wait(2 * time.Minute)
	assert.Empty(t, c.send("UserPromptSubmit", nil).body)
}

func TestClaudeCodesFailuresAreKnownAsSuch(t *testing.T) {
	for _, result := range []string{"Exit code 2\nno rule to make it", "<tool_use_error>No such text.</tool_use_error>"} {
		r := newRig(t)
		c := newClaudeCode(r)
		_, reason := stoppedAt(func(n int) string { return c.step(fmt.Sprint("make goal", n), result, 0) })
		assert.Contains(t, reason, "the same error", result)
	}
}

func TestAgentsThatShareASessionAreNotOneLoop(t *testing.T) {
	r := newRig(t)
	for _, city := range strings.Fields("Graz Lyon Turin Porto Ghent Cork Brno Split") {
		c := &claudeCode{rig: r, agent: city}
		c.send("SubagentStart", nil)
		assert.Empty(t, c.step("cat README", "hello", 0))
		assert.Empty(t, newLiteLLM(r, "t", "Price "+city).step("cat README", "hello", 0))
	}
	assert.Empty(t, r.trips)
}

func TestARequestThatIsSentAgainCountsOnce(t *testing.T) {
	r := newRig(t)
	l := newLiteLLM(r, "s", "prompt")
	l.step("ls", "a", 0)
	for range 6 {
		r.wait(time.Second)
		assert.Empty(t, l.ask())
	}
	assert.EqualValues(t, 1, r.get("/v1/sessions/s").body["tool_calls"])
}

func TestLiteLLMStopsALoopWhoseCallsAllHaveOneID(t *testing.T) {
	l := newLiteLLM(newRig(t), "s", "prompt")
	l.callID = func(int) string { return "call_0" }
	steps, _ := stoppedAt(repeating(l))
	assert.Equal(t, 4, steps)
}

func TestLiteLLMFollowsAConversationThatNamesNoSession(t *testing.T) {
	r := newRig(t)
	l := newLiteLLM(r, "", "prompt")
	steps, _ := stoppedAt(repeating(l))
	assert.Equal(t, 4, steps)
	assert.NotEmpty(t, l.ask(), "a retry is refused too")
	assert.Empty(t, newLiteLLM(r, "", "prompt").step("ls", "a", 0), "the same prompt from someone else is not")
}

func TestLiteLLMPassesOnItsCallersNames(t *testing.T) {
	for name, value := range map[string]string{"X-RunGuard-Session": "blocked", "baggage": "session.id=blocked"} {
		r := newRig(t)
		r.act("blocked/block", `{"duration": "1h"}`)
		r.act("%5Bpresent%5D/block", `{"duration": "1h"}`)
		l := newLiteLLM(r, "s", "prompt")
		l.headers[name] = "[present]"
		assert.Empty(t, l.ask())
		l.headers[name] = value
		assert.Contains(t, l.ask(), `session "blocked"`)
	}
}

func TestHooksSayWhatIsWrongWithABody(t *testing.T) {
	r := newRig(t)
	for _, route := range []string{claudeCodeRoute, liteLLMRoute} {
		for body, want := range map[string]string{"": "not a JSON object", "[]": "not a JSON object", `{"a":`: "not a JSON object", "{}": "not from"} {
			answer := r.do(r.gate.Handler(), http.MethodPost, route, body, "Content-Type: "+jsonType)
			assert.Equal(t, http.StatusBadRequest, answer.status)
			assert.Contains(t, answer.message(), want)
		}
		assert.Equal(t, http.StatusUnsupportedMediaType, r.do(r.gate.Handler(), http.MethodPost, route, "{}", "Content-Type: text/plain").status)
		limited := http.MaxBytesHandler(r.gate.Handler(), 8)
		assert.Equal(t, http.StatusRequestEntityTooLarge, r.do(limited, http.MethodPost, route, `{"too": "long"}`, "Content-Type: "+jsonType).status)
	}
	assert.Empty(t, r.decisions)
}

func TestAProxyMayAskWithAnyMethodPathAndSessionHeader(t *testing.T) {
	r := newRig(t)
	r.play(storm("s"))
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete, "PURGE"} {
		for _, path := range []string{"/v1/gate/", "/v1/gate/v1/chat/completions", "/v1/gate/v1/messages?beta=true"} {
			for _, header := range strings.Fields("X-RunGuard-Session x-claude-code-session-id x-litellm-session-id agent-session-id") {
				assert.Equal(t, http.StatusForbidden, r.do(r.gate.Handler(), method, path, "not spans", header+": s").status)
				assert.Equal(t, http.StatusOK, r.do(r.gate.Handler(), method, path, "not spans", header+": other").status)
			}
		}
	}
}

// Package blindspot works out what RunGuard cannot see or stop: which detectors cannot work on a
// session's spans, why, and what to turn on, and whether anything heeds a service's breakers.
package blindspot

import "math"

// What spans can lack, as the missing label of the blind_spans metric spells it.
const (
	ModelCalls  = "model_calls"
	Usage       = "usage"
	Attributes  = "attributes"
	ToolCalls   = "tool_calls"
	Content     = "content"
	Results     = "results"
	Messages    = "messages"
	Replies     = "replies"
	SessionID   = "session_id"
	Agents      = "agents"
	KnownFormat = "known_format"
	RightTime   = "right_time"
	Timeliness  = "timeliness"
)

const (
	budget     = "budget"
	costDrift  = "cost_drift"
	noProgress = "no_progress"
	recursion  = "recursion"
	toolOutage = "tool_outage"
	toolStorm  = "tool_storm"
	cascade    = "validation_cascade"
)

// The causes, in the order of harm.
const (
	noModelCalls = iota
	onlyHooks
	unread
	late
	truncated
	unmetered
	noToolCalls
	noArguments
	noResults
	noMessages
	noReplies
	noSession
	ahead
	noAgents
	causeCount
)

// cause is one way of being blind.
type cause struct {
	missing   string
	detectors []string
	why       string
	// fix is empty where the cure is to turn on content capture. An instrumentation may have a better one.
	fix string

	// judge returns how many of a session's spans lack it, and whether the session shows that its
	// instrumentation can record it. It is nil where a span tells by itself.
	judge func(*tally) (lacking int64, shown bool)
	// ofTools blames the instrumentation of the session's runs and tools, and not that of its model calls.
	ofTools bool
	// A session with fewer than sureAt spans that lack it counts only if no session of its instrumentation has shown it.
	sureAt int64
}

const (
	// shortestLoop is for what a span or two may lack by chance, as a tool does that returns nothing.
	shortestLoop = 3
	// never is for what may be in another trace, or with another collector.
	never = math.MaxInt64
)

var everyDetector = []string{budget, costDrift, noProgress, recursion, toolOutage, toolStorm, cascade}

var causes = [causeCount]cause{
	noModelCalls: {
		missing: ModelCalls, detectors: []string{budget, costDrift, noProgress},
		why:     "Agents or tools ran, but no span shows a model call, so nothing is charged.",
		fix:     "Add an instrumentation for the model's client library, unless another service reports these calls.",
		ofTools: true, sureAt: never,
		judge: func(t *tally) (int64, bool) {
			shown := t.modelCalls+t.meteredRuns > 0
			return onlyIf(!shown, t.toolCalls+t.runs), shown
		},
	},
	onlyHooks: {
		missing: ModelCalls, detectors: []string{budget, costDrift, toolOutage},
		why:     "Hooks tell of tool calls, but no span shows a model call, so nothing is charged.",
		fix:     "Turn on the program's span export. If that has another service.name, give the hook the header baggage: service.name=NAME.",
		ofTools: true, sureAt: never,
		judge: func(t *tally) (int64, bool) {
			shown := t.modelCalls > 0 || t.serviceHasModelCalls
			return onlyIf(!shown, t.hookedCalls), shown
		},
	},
	unread: {
		missing: KnownFormat, detectors: everyDetector,
		why: "Spans look like model or tool calls, in a format that RunGuard does not read.",
		fix: "Use an instrumentation that follows the OpenTelemetry GenAI or OpenInference conventions, or rename the attributes in a transform processor.",
	},
	late: {
		missing: Timeliness, detectors: everyDetector,
		why: "Spans keep coming more than an hour after they ended, which is too late to stop anything.",
		fix: "Export spans as they end, and look for a queue that has backed up on their way. If there is none, set the app's clock.",
	},
	truncated: {
		missing: Attributes, detectors: []string{budget, costDrift, noProgress},
		why: "The app's SDK dropped attributes of model calls, as it does past 128 on a span, and any cost that went with them is estimated.",
		fix: "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=10000 in the app's environment.",
	},
	unmetered: {
		missing: Usage, detectors: []string{budget, costDrift},
		why: "Model calls have no token counts, so their cost is estimated, or is zero with nothing to go by.",
		fix: "Record token counts, and read streams to their end. OpenAI's streams need stream_options.include_usage.",
	},
	noToolCalls: {
		missing: ToolCalls, detectors: []string{noProgress, toolOutage, toolStorm, cascade},
		why:    "Models asked for tools, but neither spans nor messages show the calls.",
		sureAt: shortestLoop,
		judge: func(t *tally) (int64, bool) {
			seen := t.toolCalls + t.quotedCalls
			return onlyIf(!t.hooked && t.unseenRequests > 2*seen, t.unseenRequests-seen), seen > 0 || t.hooked
		},
	},
	noArguments: {
		missing: Content, detectors: []string{noProgress, toolStorm},
		why:     "Tool calls have no arguments, so they cannot be compared.",
		ofTools: true,
		judge:   func(t *tally) (int64, bool) { return onlyIf(!t.hooked, t.withoutArguments), false },
	},
	noResults: {
		missing: Results, detectors: []string{noProgress, toolStorm},
		why:     "Tool calls have no results, or only their beginnings, so a repeat cannot be told from progress.",
		ofTools: true, sureAt: shortestLoop,
		judge: func(t *tally) (int64, bool) {
			return onlyIf(!t.hooked, ifMost(t.withoutResult, t.toolCalls)), t.toolCalls > t.withoutResult+t.withoutArguments
		},
	},
	noMessages: {
		missing: Messages, detectors: []string{noProgress, cascade},
		why:   "Model calls have no messages, so replies that repeat or are rejected go unseen.",
		judge: func(t *tally) (int64, bool) { return ifMost(t.withoutMessages, t.replies), false },
	},
	noReplies: {
		missing: Replies, detectors: []string{noProgress},
		why:    "Model calls have messages but not all of the prompt and the reply, so a loop without tools goes unseen.",
		fix:    "Have the instrumentation record gen_ai.input.messages and gen_ai.output.messages whole, if it can.",
		sureAt: shortestLoop,
		judge:  func(t *tally) (int64, bool) { return ifMost(t.withoutText, t.answers), t.answers > t.withoutText },
	},
	noSession: {
		missing: SessionID, detectors: []string{budget, costDrift},
		why: "Model calls name no session, so each trace has a budget of its own and nothing adds up across turns.",
		fix: "Set session.id on the spans or on a parent, or name your own attribute in session.keys.",
	},
	ahead: {
		missing: RightTime, detectors: []string{budget, costDrift, noProgress, toolStorm},
		why: "Spans end more than five minutes in the future, so they are dated by their arrival, and their order and pauses may be wrong.",
		fix: "Set the clock of the app's machine, or of the collector's.",
	},
	noAgents: {
		missing: Agents, detectors: []string{recursion},
		why:    "Tools were called, but no span shows an agent, so an agent that starts another goes unseen.",
		fix:    "Put each agent's run in a span whose gen_ai.operation.name is invoke_agent.",
		sureAt: never,
		judge: func(t *tally) (int64, bool) {
			shown := t.runs+t.namingAgent > 0
			return onlyIf(!shown, max(t.toolCalls, t.quotedCalls, t.unseenRequests)), shown
		},
	},
}

func onlyIf(holds bool, spans int64) int64 {
	if holds {
		return spans
	}
	return 0
}

func count(holds bool) int64 { return onlyIf(holds, 1) }

// ifMost is for what some spans lack as a matter of course: where two
// instrumentations record each call, half of them may.
func ifMost(spans, of int64) int64 { return onlyIf(4*spans > 3*of, spans) }

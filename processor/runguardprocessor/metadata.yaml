display_name: RunGuard Processor
type: runguard
github_project: otel-runguard/runguard

status:
  disable_codecov_badge: true
  class: processor
  stability:
    alpha: [traces]
  distributions: []
  warnings: [Statefulness]

tests:
  config: {}

attributes:
  action:
    description: "Whether the trip opened the breaker, warned the agent or only alerted."
    type: string
    enum: [block, warn, alert]
  breaker_state:
    description: "The state of a session's breaker."
    type: string
    enum: [closed, open, half_open]
  budget:
    description: "The name of a budget in the config."
    type: string
  decision:
    description: "The gate's answer."
    type: string
    enum: [allow, refuse, would_refuse, unknown_session, wait, unauthorized]
  detector:
    description: "The detector that tripped."
    type: string
  fixable:
    description: "False if the instrumentation cannot record what is missing, whatever is set."
    type: string
    enum: ["true", "false"]
  kind:
    description: "What RunGuard took the span for."
    type: string
    enum: [run, model_call, tool_call, other, resent, invalid]
  level:
    description: "Whether a key has passed warn_at, or its limit."
    type: string
    enum: [near, spent]
  limit:
    description: "The limit that was reached."
    type: string
  missing:
    description: "What the span lacks."
    type: string
    enum: [agents, attributes, content, known_format, messages, model_calls, replies, results, right_time, session_id, timeliness, tool_calls, usage]
  model:
    description: "The model that answered. Past 1,000 pairs of service and model, further models are `_other`."
    type: string
  outcome:
    description: "Whether the pattern ended, or went on until the breaker opened."
    type: string
    enum: [recovered, blocked]
  pattern:
    description: "The pattern that the detector saw."
    type: string
  protection:
    description: "Whether an open breaker stops the service's sessions, fails to stop some, or is not asked about."
    type: string
    enum: [stopped, leaking, watched]
  service:
    description: "The service.name of the span. Past 500 services, further ones are `_other`."
    type: string
  source:
    description: "Where the price came from."
    type: string
    enum: [configured, reported, built_in, fallback, estimated, family]
  store:
    description: "The store that failed."
    type: string
    enum: [storage, shared_state]
  type:
    description: "The side of the call. Input includes cached tokens, and output includes reasoning."
    type: string
    enum: [input, output]

telemetry:
  metrics:
    processor_runguard_blind_spans:
      enabled: true
      description: GenAI spans that lack something a detector needs.
      stability: alpha
      unit: "{span}"
      sum:
        value_type: int
        monotonic: true
      attributes: [fixable, missing, service]
    processor_runguard_budget_keys:
      enabled: true
      description: Keys of a budget that are near their limit, or have spent it, in the current period.
      stability: alpha
      unit: "{key}"
      gauge:
        value_type: int
        async: true
      attributes: [budget, level]
    processor_runguard_cached_tokens:
      enabled: true
      description: The part of the input tokens that was read from a cache.
      stability: alpha
      unit: "{token}"
      sum:
        value_type: int
        monotonic: true
      attributes: [model, service]
    processor_runguard_cost_usd:
      enabled: true
      description: Dollars spent on model calls.
      stability: alpha
      unit: "{USD}"
      sum:
        value_type: double
        monotonic: true
      attributes: [model, service, source]
    processor_runguard_gate_requests:
      enabled: true
      description: Requests that the gate answered.
      stability: alpha
      unit: "{request}"
      sum:
        value_type: int
        monotonic: true
      attributes: [decision]
    processor_runguard_limit_hits:
      enabled: true
      description: Times that a limit made RunGuard forget, shorten or skip something.
      stability: alpha
      unit: "{hit}"
      sum:
        value_type: int
        monotonic: true
      attributes: [limit]
    processor_runguard_services:
      enabled: true
      description: One for each service that has sent GenAI spans in the last hour or two.
      stability: alpha
      unit: "{service}"
      gauge:
        value_type: int
        async: true
      attributes: [protection, service]
    processor_runguard_sessions:
      enabled: true
      description: Sessions in memory.
      stability: alpha
      unit: "{session}"
      gauge:
        value_type: int
        async: true
      attributes: [breaker_state]
    processor_runguard_spans:
      enabled: true
      description: Spans read.
      stability: alpha
      unit: "{span}"
      sum:
        value_type: int
        monotonic: true
      attributes: [kind]
    processor_runguard_state_errors:
      enabled: true
      description: Failures to save, load or share state.
      stability: alpha
      unit: "{error}"
      sum:
        value_type: int
        monotonic: true
      attributes: [store]
    processor_runguard_surges:
      enabled: true
      description: One for each service whose spend is surging.
      stability: alpha
      unit: "{surge}"
      gauge:
        value_type: int
        async: true
      attributes: [pattern, service]
    processor_runguard_tokens:
      enabled: true
      description: Tokens used by model calls.
      stability: alpha
      unit: "{token}"
      sum:
        value_type: int
        monotonic: true
      attributes: [model, service, type]
    processor_runguard_trips:
      enabled: true
      description: Trips reported.
      stability: alpha
      unit: "{trip}"
      sum:
        value_type: int
        monotonic: true
      attributes: [action, detector, pattern, service]
    processor_runguard_trips_dropped:
      enabled: true
      description: Trip spans that the next consumer never accepted.
      stability: alpha
      unit: "{trip}"
      sum:
        value_type: int
        monotonic: true
    processor_runguard_unjudged_usd:
      enabled: true
      description: Dollars spent in sessions whose spans would not show a loop.
      stability: alpha
      unit: "{USD}"
      sum:
        value_type: double
        monotonic: true
      attributes: [service]
    processor_runguard_unstopped_usd:
      enabled: true
      description: Dollars spent on calls that began after their session's breaker had opened.
      stability: alpha
      unit: "{USD}"
      sum:
        value_type: double
        monotonic: true
      attributes: [service]
    processor_runguard_warnings_ended:
      enabled: true
      description: Warnings that have ended.
      stability: alpha
      unit: "{warning}"
      sum:
        value_type: int
        monotonic: true
      attributes: [detector, outcome, service]

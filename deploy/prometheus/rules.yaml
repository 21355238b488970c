# RunGuard's rules. README.md explains them, and tests/ holds their promtool tests.
# They are one group because each rule reads what the ones above it have just recorded.
groups:
  - name: runguard
    rules:
      # ---- Settings: edit these. ----

      - record: runguard:links
        expr: vector(1)
        labels:
          # Where people read docs/runbook.md.
          runbook: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md
          # Where people reach the admin listener, with no slash at the end.
          admin: http://localhost:4391

      # Dollars that one service may spend in an hour. A copy of this rule with
      # `labels: {service: NAME}` gives that service a limit of its own.
      - record: runguard:hourly_spend_limit_usd
        expr: vector(100)

      # ---- What each counter has gained. ----
      # increase() misses a series' first event, and a restart after which a counter has its old value.
      # These rules compare each counter with their own last reading of it instead.

      # Keep this above start_time: a scrape that lands between the two then repeats a count, and loses none.
      - record: runguard:collector:scrape_time
        expr: max by (job, instance) (timestamp({__name__=~"otelcol_process_uptime(_seconds)?(_total)?"}))

      - record: runguard:collector:start_time
        expr: |
          max by (job, instance) (
            timestamp({__name__=~"otelcol_process_uptime(_seconds)?(_total)?"})
            - {__name__=~"otelcol_process_uptime(_seconds)?(_total)?"}
          )

      # Every counter, named by the label `counter`, with or without _total. `service` arrives as
      # `exported_service` if the target has that label too, as it does under a ServiceMonitor.
      # The `unless` drops a dead process's samples, which linger if Prometheus restarted with it.
      - record: runguard:counter
        expr: |
          sum by (job, instance, counter, action, decision, detector, fixable, kind, limit, missing, model, outcome, pattern, service, source, store, type) (
            label_replace(
              label_replace(
                {__name__=~"otelcol_processor_runguard_(blind_spans|cached_tokens|cost_usd|gate_requests|limit_hits|spans|state_errors|tokens|trips|trips_dropped|unjudged_usd|unstopped_usd|warnings_ended)(_total)?"}
                unless
                timestamp({__name__=~"otelcol_processor_runguard_(blind_spans|cached_tokens|cost_usd|gate_requests|limit_hits|spans|state_errors|tokens|trips|trips_dropped|unjudged_usd|unstopped_usd|warnings_ended)(_total)?"})
                  < on (job, instance) group_left () runguard:collector:start_time,
                "counter", "$1", "__name__", "otelcol_processor_runguard_(.+?)(_total)?"
              ),
              "service", "$1", "exported_service", "(.+)"
            )
          )

      - record: runguard:counter:scrape_time
        expr: 0 * runguard:counter + on (job, instance) group_left () runguard:collector:scrape_time

      # The gain since the last evaluation: the difference from the last reading of the same process, or else
      # the whole value. A collector that was already old when first read starts from what it has.
      # Add it up with sum_over_time().
      - record: runguard:counter:gain
        expr: |
          (
            runguard:counter - (
              last_over_time(runguard:counter[1h] offset 1ms)
              unless
              last_over_time(runguard:counter:scrape_time[1h] offset 1ms)
                < on (job, instance) group_left () runguard:collector:start_time
            ) >= 0
            or
            runguard:counter unless on (job, instance) (
              runguard:collector:start_time < time() - 15 * 60
              unless on (job, instance)
              last_over_time(runguard:counter{counter="trips_dropped"}[1h] offset 1ms)
            )
          ) > 0

      # What tripped in the last 5 minutes. The second half reads deploy/collector/trip-metrics.yaml.
      # A period budget opens no breaker, and has alerts of its own.
      - record: runguard:tripped
        expr: |
          group by (service, detector, action) (sum_over_time(runguard:counter:gain{counter="trips", pattern!="period"}[5m]))
          or
          group by (service, detector, action) (
            label_replace(
              last_over_time({__name__=~"runguard_last_trip_timestamp(_seconds)?", pattern!="period"}[5m]) > time() - 5 * 60,
              "service", "$1", "exported_service", "(.+)"
            )
          )

      # ---- Agents. ----

      - alert: RunGuardBreakerOpened
        expr: runguard:tripped{action="block", detector!="spend_surge"}
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.detector }} opened a session's breaker in {{ $labels.service }}"
          description: An agent has run away. It goes on spending unless it asks the gate and the mode is enforce.
          runbook_url: &detector_runbook '{{ query "runguard:links" | first | label "runbook" }}#{{ $labels.detector }}'
          sessions_url: &service_sessions '{{ query "runguard:links" | first | label "admin" }}/?service={{ $labels.service | urlquery }}'
          trips_url: &service_trips '{{ query "runguard:links" | first | label "admin" }}/trips?service={{ $labels.service | urlquery }}&detector={{ $labels.detector }}'

      - alert: RunGuardNotStopping
        expr: sum by (service) (sum_over_time(runguard:counter:gain{counter="unstopped_usd"}[15m]))
        labels: {severity: ticket}
        annotations:
          summary: '{{ $labels.service }} spent ${{ $value | printf "%.2f" }} in 15 minutes on sessions whose breaker was open'
          description: The breaker has not stopped them. The service does not ask the gate before each call, or the mode is observe.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#a-session-is-not-stopped'
          sessions_url: *service_sessions

      - alert: RunGuardTripped
        expr: runguard:tripped{action="alert", detector!~"tool_outage|spend_surge"}
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.detector }} tripped in {{ $labels.service }}"
          description: An agent may have run away. The trip opened no breaker, so only a call that does not fit a budget is refused.
          runbook_url: *detector_runbook
          sessions_url: *service_sessions
          trips_url: *service_trips

      # A single warning raises no alert. If the agent ignores it, the block that follows pages.
      - alert: RunGuardWarnsOften
        expr: sum by (service, detector) (sum_over_time(runguard:counter:gain{counter="trips", action="warn"}[1h])) >= 20
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.detector }} gave {{ $value }} warnings in {{ $labels.service }} in the last hour"
          description: Its agents often get stuck, or do healthy work that looks the same.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#warnings-are-frequent'
          sessions_url: *service_sessions

      - alert: RunGuardToolOutage
        expr: runguard:tripped{detector="tool_outage"}
        labels: {severity: ticket}
        annotations:
          summary: "A tool of {{ $labels.service }} fails in one session after another"
          description: The trip's span and log line name the tool. No breaker opens for an outage.
          runbook_url: *detector_runbook
          sessions_url: *service_sessions
          trips_url: *service_trips

      # The gauge holds the alert for as long as the surge lasts. The trip is all that trip-metrics.yaml has.
      - alert: RunGuardSpendSurge
        expr: |
          group by (service) (label_replace(max_over_time(otelcol_processor_runguard_surges[5m]), "service", "$1", "exported_service", "(.+)"))
          or
          group by (service) (runguard:tripped{detector="spend_surge"})
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.service }} is spending far more than it usually does"
          description: Its page says how much, and what has changed. No single session need have tripped.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#spend_surge'
          sessions_url: *service_sessions
          spend_url: '{{ query "runguard:links" | first | label "admin" }}/spend?service={{ $labels.service | urlquery }}'

      - alert: RunGuardSpendHigh
        expr: |
          sum by (service) (sum_over_time(runguard:counter:gain{counter="cost_usd"}[1h]))
            > on (service) runguard:hourly_spend_limit_usd{service!=""}
          or
          sum by (service) (sum_over_time(runguard:counter:gain{counter="cost_usd"}[1h]))
            > scalar(runguard:hourly_spend_limit_usd{service=""})
            unless on (service) runguard:hourly_spend_limit_usd{service!=""}
        labels: {severity: ticket}
        annotations:
          summary: '{{ $labels.service }} spent ${{ $value | printf "%.2f" }} in the last hour'
          description: That is over its hourly limit. Many sessions that each stay within budget can add up to this.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#spend-is-high'
          sessions_url: *service_sessions

      # ---- Budgets. ----
      # The 5m range outlasts a restart. What follows `or` reads trip-metrics.yaml's metric, which does not name the budget.

      - alert: RunGuardBudgetSpent
        expr: |
          max by (budget) (max_over_time(otelcol_processor_runguard_budget_keys{level="spent"}[5m])) > 0
          or on ()
          group(last_over_time({__name__=~"runguard_last_trip_timestamp(_seconds)?", pattern="period", action="block"}[5m]) > time() - 5 * 60)
        labels: {severity: page}
        annotations:
          summary: "A budget is spent{{ with $labels.budget }}: {{ . }}{{ end }}"
          description: At least {{ $value }} of its keys reached the limit. If the budget blocks, the gate refuses their calls.
          runbook_url: &budget_runbook '{{ query "runguard:links" | first | label "runbook" }}#a-budget-is-near-or-spent'
          sessions_url: &all_sessions '{{ query "runguard:links" | first | label "admin" }}/'
          budgets_url: &budget_page '{{ query "runguard:links" | first | label "admin" }}/budgets?name={{ $labels.budget | urlquery }}'

      - alert: RunGuardBudgetNear
        expr: |
          max by (budget) (max_over_time(otelcol_processor_runguard_budget_keys{level="near"}[5m])) > 0
          or on ()
          group(last_over_time({__name__=~"runguard_last_trip_timestamp(_seconds)?", pattern="period", action="alert"}[5m]) > time() - 5 * 60)
        labels: {severity: ticket}
        annotations:
          summary: "A budget is nearly spent{{ with $labels.budget }}: {{ . }}{{ end }}"
          description: At least {{ $value }} of its keys passed warn_at. Only a call that would pass the limit is refused.
          runbook_url: *budget_runbook
          sessions_url: *all_sessions
          budgets_url: *budget_page

      # ---- RunGuard is blind. ----

      # An app on a plain model client has no agent spans, which is no fault. Nor is what its instrumentation cannot record.
      - alert: RunGuardBlind
        expr: sum by (service, missing) (sum_over_time(runguard:counter:gain{counter="blind_spans", missing!="agents", fixable!="false"}[1h])) >= 50
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} spans of {{ $labels.service }} had no {{ $labels.missing }} in the last hour"
          description: Some detectors cannot judge this service.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#spans-lack-something'
          sessions_url: *service_sessions

      # These series start at zero, so increase() sees their first calls. A few, such as uploads or a slow moment, are no fault.
      - alert: RunGuardProxyUnguarded
        expr: |
          sum by (job, instance, reason) (increase({__name__=~"otelcol_receiver_runguard_proxy_unguarded_calls(_total)?"}[1h])) >= 5
            >= on (job, instance) group_left ()
          0.1 * sum by (job, instance) (increase({__name__=~"otelcol_receiver_runguard_proxy_calls(_total)?"}[1h]))
        labels: {severity: ticket}
        annotations:
          summary: "The proxy at {{ $labels.instance }} passes calls unguarded, for the reason {{ $labels.reason }}"
          description: It got no verdict on them, or could not read them. They may not be stopped or charged.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#the-proxy-passes-calls-unguarded'
          sessions_url: *all_sessions

      # A call without a model is mostly waiting for an ancestor to name it.
      - alert: RunGuardModelUnpriced
        expr: sum by (service, model) (sum_over_time(runguard:counter:gain{counter="cost_usd", source=~"fallback|family", model!=""}[1h])) >= 1
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.service }} uses {{ $labels.model }}, which has no price"
          description: Its price is a guess, so budgets may trip too early or too late.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#a-model-has-no-price'
          sessions_url: *service_sessions

      - alert: RunGuardSeesNoAgents
        expr: |
          sum(sum_over_time(runguard:counter:gain{counter="spans"}[15m]))
          unless
          sum(sum_over_time(runguard:counter:gain{counter="spans", kind=~"run|model_call|tool_call"}[1d]))
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: Spans reach RunGuard, but none comes from an agent
          description: No collector has read a run, a model call or a tool call in the last day.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#no-agent-spans'
          sessions_url: *all_sessions

      # trips_dropped is the one counter that a collector with RunGuard has from the start.
      - alert: RunGuardCollectorDown
        expr: |
          max by (job, instance) (up) == 0
          and on (job, instance) last_over_time(runguard:counter{counter="trips_dropped"}[1d])
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The collector at {{ $labels.instance }} cannot be scraped"
          description: Its trips raise no alert. If it is down, its agents are not watched.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#a-collector-is-down'
          sessions_url: *all_sessions

      - alert: RunGuardMetricsMissing
        expr: absent(count(runguard:counter)) unless on () ALERTS{alertname="RunGuardCollectorDown"}
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Prometheus has no metrics from RunGuard
          description: No collector that is scraped runs the processor.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#no-metrics'
          sessions_url: *all_sessions

      - alert: RunGuardCallersLockedOut
        expr: sum by (job, instance) (sum_over_time(runguard:counter:gain{counter="gate_requests", decision="unauthorized"}[30m]))
        labels: {severity: ticket}
        annotations:
          summary: "The gate at {{ $labels.instance }} turns away callers for their token"
          description: Their agents are unguarded, or their proxy stops every call.
          runbook_url: &turned_away '{{ query "runguard:links" | first | label "runbook" }}#requests-are-turned-away'
          sessions_url: *all_sessions

      # The Collector has these only at its metrics level `detailed`. Only the port tells OTLP from its other HTTP servers.
      - record: runguard:refused_requests
        expr: |
          sum by (job, instance) (
            {__name__=~"rpc_server_call_duration(_seconds)?_count", rpc_response_status_code=~"RESOURCE_EXHAUSTED|UNAUTHENTICATED"}
            or
            {__name__=~"http_server_request_duration(_seconds)?_count", http_request_method="POST", http_response_status_code=~"400|401|413", server_port="4318"}
          )
          and on (job) runguard:counter

      - alert: RunGuardExportsRefused
        expr: increase(runguard:refused_requests[30m]) > 0 or (runguard:refused_requests unless runguard:refused_requests offset 30m)
        labels: {severity: ticket}
        annotations:
          summary: "The collector at {{ $labels.instance }} refused spans for their size, format or token"
          description: They are lost, and their spend is not counted.
          runbook_url: *turned_away
          sessions_url: *all_sessions

      # ---- RunGuard is losing state. ----

      - alert: RunGuardForgetting
        expr: |
          sum by (job, instance, limit) (
            sum_over_time(runguard:counter:gain{counter="limit_hits", limit=~"max_sessions|max_traces|max_spans|max_memory_mib|budget_keys|spend_history|tools|writers"}[30m])
          )
        labels: {severity: ticket}
        annotations:
          summary: "The collector at {{ $labels.instance }} has reached the limit {{ $labels.limit }}"
          description: It forgets state early to stay within its memory, and may miss a runaway.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#a-limit-is-reached'
          sessions_url: *all_sessions

      - alert: RunGuardStorageFailing
        expr: sum by (job, instance) (sum_over_time(runguard:counter:gain{counter="state_errors", store="storage"}[30m]))
        labels: {severity: ticket}
        annotations:
          summary: "The collector at {{ $labels.instance }} could not save or load its state"
          description: Spend and open breakers may not survive a restart.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#storage-fails'
          sessions_url: *all_sessions

      # `for` is longer than the range, so that a short outage of the store passes.
      - alert: RunGuardSharedStateFailing
        expr: sum by (job, instance) (sum_over_time(runguard:counter:gain{counter="state_errors", store="shared_state"}[5m]))
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The collector at {{ $labels.instance }} cannot share its state"
          description: It judges each session by the spans that it has seen itself.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#shared-state-fails'
          sessions_url: *all_sessions

      - alert: RunGuardTripSpansDropped
        expr: sum by (job, instance) (sum_over_time(runguard:counter:gain{counter="trips_dropped"}[30m]))
        labels: {severity: ticket}
        annotations:
          summary: "The collector at {{ $labels.instance }} dropped trip spans"
          description: The trips were counted and the breakers work, but the tracing backend lacks their spans.
          runbook_url: '{{ query "runguard:links" | first | label "runbook" }}#trip-spans-are-dropped'
          sessions_url: *all_sessions

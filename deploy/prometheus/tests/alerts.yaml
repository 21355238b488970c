# Each alert's condition, severity, words and links.
rule_files: [../rules.yaml]
evaluation_interval: 1m

tests:
  - name: block pages, alert is a ticket, and an outage has an alert of its own
    interval: 1m
    input_series:
      - &uptime {series: 'otelcol_process_uptime{job="otelcol", instance="a"}', values: 86400+60x180}
      - &dropped {series: 'otelcol_processor_runguard_trips_dropped{job="otelcol", instance="a"}', values: 0x180}
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="R&D bot/eu #1", detector="budget", pattern="session", action="block"}'
        values: _ 1
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="recursion", pattern="inferred", action="alert"}'
        values: _ 1
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="tool_outage", pattern="across_sessions", action="alert"}'
        values: _ 1
    alert_rule_test:
      - alertname: RunGuardBreakerOpened
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: page, service: "R&D bot/eu #1", detector: budget, action: block}
            exp_annotations:
              summary: "budget opened a session's breaker in R&D bot/eu #1"
              description: An agent has run away. It goes on spending unless it asks the gate and the mode is enforce.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#budget
              sessions_url: http://localhost:4391/?service=R%26D+bot%2Feu+%231
              trips_url: http://localhost:4391/trips?service=R%26D+bot%2Feu+%231&detector=budget
      - alertname: RunGuardTripped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop, detector: recursion, action: alert}
            exp_annotations:
              summary: recursion tripped in shop
              description: An agent may have run away. The trip opened no breaker, so only a call that does not fit a budget is refused.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#recursion
              sessions_url: http://localhost:4391/?service=shop
              trips_url: http://localhost:4391/trips?service=shop&detector=recursion
      - alertname: RunGuardToolOutage
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop, detector: tool_outage, action: alert}
            exp_annotations:
              summary: A tool of shop fails in one session after another
              description: The trip's span and log line name the tool. No breaker opens for an outage.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#tool_outage
              sessions_url: http://localhost:4391/?service=shop
              trips_url: http://localhost:4391/trips?service=shop&detector=tool_outage

  - name: a surge pages once for as long as it lasts, and opens no breaker
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="spend_surge", pattern="hour", action="block"}'
        values: _ 1x120
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="help", detector="spend_surge", pattern="day", action="alert"}'
        values: _ 1x120
      - {series: 'otelcol_processor_runguard_surges{job="otelcol", instance="a", service="shop", pattern="hour"}', values: _ 1x60 stale}
      - {series: 'otelcol_processor_runguard_surges{job="otelcol", instance="b", service="otel", exported_service="shop", pattern="hour"}', values: _ 1x60 stale}
    promql_expr_test:
      - {eval_time: 1m, expr: 'count by (alertname) (ALERTS)', exp_samples: [{labels: '{alertname="RunGuardSpendSurge"}', value: 2}]}
      - {eval_time: 70m, expr: 'ALERTS', exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardSpendSurge
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: page, service: shop}
            exp_annotations:
              summary: shop is spending far more than it usually does
              description: Its page says how much, and what has changed. No single session need have tripped.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#spend_surge
              sessions_url: http://localhost:4391/?service=shop
              spend_url: http://localhost:4391/spend?service=shop

  - name: a warning raises nothing, and twenty in an hour are a ticket
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="no_progress", pattern="calls", action="warn"}'
        values: _ 1+1x19 20x70
      - series: 'otelcol_processor_runguard_warnings_ended{job="otelcol", instance="a", service="shop", detector="no_progress", outcome="recovered"}'
        values: _ 1+1x19 20x70
    promql_expr_test:
      - {eval_time: 1m, expr: 'ALERTS', exp_samples: []}
      - {eval_time: 19m, expr: 'ALERTS', exp_samples: []}
      - {eval_time: 70m, expr: 'ALERTS', exp_samples: []}
      - eval_time: 30m
        expr: sum by (outcome) (sum_over_time(runguard:counter:gain{counter="warnings_ended"}[1h]))
        exp_samples: [{labels: '{outcome="recovered"}', value: 20}]
    alert_rule_test:
      - alertname: RunGuardWarnsOften
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop, detector: no_progress}
            exp_annotations:
              summary: no_progress gave 20 warnings in shop in the last hour
              description: Its agents often get stuck, or do healthy work that looks the same.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#warnings-are-frequent
              sessions_url: http://localhost:4391/?service=shop

  - name: spend adds up over collectors and models, from a series' first value, for an hour
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'otelcol_process_uptime_seconds_total{job="otelcol", instance="b"}', values: 30+60x180}
      - {series: 'otelcol_processor_runguard_cost_usd{job="otelcol", instance="a", service="shop", model="m", source="built_in"}', values: _ 60x179}
      - {series: 'otelcol_processor_runguard_cost_usd_total{job="otelcol", instance="b", service="shop", model="n", source="reported"}', values: 10x29 45.5x150}
      - {series: 'otelcol_processor_runguard_cost_usd{job="otelcol", instance="a", service="steady", model="m", source="built_in"}', values: 9000+1.5x180}
    promql_expr_test:
      - {eval_time: 29m, expr: &alerts 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 62m, expr: *alerts, exp_samples: []}
      - {eval_time: 180m, expr: *alerts, exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardSpendHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop}
            exp_annotations:
              summary: shop spent $105.50 in the last hour
              description: That is over its hourly limit. Many sessions that each stay within budget can add up to this.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#spend-is-high
              sessions_url: http://localhost:4391/?service=shop

  - name: a service's own spend limit replaces the default, upward or downward
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'runguard:hourly_spend_limit_usd{service="large"}', values: 500x5}
      - {series: 'runguard:hourly_spend_limit_usd{service="small"}', values: 5x5}
      - {series: 'otelcol_processor_runguard_cost_usd{job="otelcol", instance="a", service="large", model="m", source="built_in"}', values: _ 400 501}
      - {series: 'otelcol_processor_runguard_cost_usd{job="otelcol", instance="a", service="small", model="m", source="built_in"}', values: _ 6 6}
    promql_expr_test:
      - eval_time: 1m
        expr: &overspent count by (service) (ALERTS{alertname="RunGuardSpendHigh"})
        exp_samples: [{labels: '{service="small"}', value: 1}]
      - eval_time: 2m
        expr: *overspent
        exp_samples: [{labels: '{service="small"}', value: 1}, {labels: '{service="large"}', value: 1}]

  - name: spend after a breaker has opened is a ticket, until it has ended
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'otelcol_processor_runguard_unstopped_usd{job="otelcol", instance="a", service="shop"}', values: _ 0.25 1.5x30}
    promql_expr_test:
      - {eval_time: 18m, expr: *alerts, exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardNotStopping
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop}
            exp_annotations:
              summary: shop spent $1.50 in 15 minutes on sessions whose breaker was open
              description: The breaker has not stopped them. The service does not ask the gate before each call, or the mode is observe.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-session-is-not-stopped
              sessions_url: http://localhost:4391/?service=shop

  - name: many blind spans, or a dollar at guessed prices, are a ticket, and a few are not
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'otelcol_processor_runguard_blind_spans{job="otelcol", instance="a", service="shop", missing="content", fixable="true"}', values: 0+5x20}
      - {series: 'otelcol_processor_runguard_blind_spans{job="otelcol", instance="a", service="claude-code", missing="messages", fixable="false"}', values: 0+500x20}
      - {series: 'otelcol_processor_runguard_cost_usd{job="otelcol", instance="a", service="shop", model="ours", source="fallback"}', values: 0+0.055x20}
      - {series: 'otelcol_processor_runguard_cost_usd{job="otelcol", instance="a", service="shop", model="ours", source="family"}', values: 0+0.055x20}
    promql_expr_test:
      - {eval_time: 9m, expr: *alerts, exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardBlind
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop, missing: content}
            exp_annotations:
              summary: 50 spans of shop had no content in the last hour
              description: Some detectors cannot judge this service.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#spans-lack-something
              sessions_url: http://localhost:4391/?service=shop
      - alertname: RunGuardModelUnpriced
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket, service: shop, model: ours}
            exp_annotations:
              summary: shop uses ours, which has no price
              description: Its price is a guess, so budgets may trip too early or too late.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-model-has-no-price
              sessions_url: http://localhost:4391/?service=shop

  - name: an hour of spans with none from an agent is a ticket, and one agent span ends it
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'otelcol_processor_runguard_spans{job="otelcol", instance="a", kind="other"}', values: 0+100x180}
      - {series: 'otelcol_processor_runguard_spans{job="otelcol", instance="a", kind="model_call"}', values: _x70 1x110}
    promql_expr_test:
      - {eval_time: 60m, expr: *alerts, exp_samples: []}
      - {eval_time: 70m, expr: *alerts, exp_samples: []}
      - {eval_time: 180m, expr: *alerts, exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardSeesNoAgents
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Spans reach RunGuard, but none comes from an agent
              description: No collector has read a run, a model call or a tool call in the last day.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#no-agent-spans
              sessions_url: http://localhost:4391/

  - name: a collector that stays down is one ticket, and other targets are none of ours
    interval: 1m
    input_series:
      - {series: 'otelcol_processor_runguard_trips_dropped{job="otelcol", instance="a"}', values: 0x9 stale}
      - {series: 'up{job="otelcol", instance="a"}', values: 1x9 0x170}
      - {series: 'up{job="database", instance="d"}', values: 0x180}
    promql_expr_test:
      - {eval_time: 14m, expr: *alerts, exp_samples: []}
      - {eval_time: 180m, expr: *alerts, exp_samples: [{labels: '{alertname="RunGuardCollectorDown"}', value: 1}]}
    alert_rule_test:
      - alertname: RunGuardCollectorDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a}
            exp_annotations:
              summary: The collector at a cannot be scraped
              description: Its trips raise no alert. If it is down, its agents are not watched.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-collector-is-down
              sessions_url: http://localhost:4391/

  - name: a collector that is scaled away raises nothing while another is left
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'otelcol_processor_runguard_trips_dropped{job="otelcol", instance="b"}', values: 0x9 stale}
      - {series: 'up{job="otelcol", instance="b"}', values: 1x9 0 stale}
    promql_expr_test:
      - {eval_time: 30m, expr: *alerts, exp_samples: []}

  - name: a collector without the processor is a ticket
    interval: 1m
    input_series: [*uptime, {series: 'up{job="otelcol", instance="a"}', values: 1x20}]
    promql_expr_test:
      - {eval_time: 9m, expr: *alerts, exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardMetricsMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations:
              summary: Prometheus has no metrics from RunGuard
              description: No collector that is scraped runs the processor.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#no-metrics
              sessions_url: http://localhost:4391/

  - name: the first eviction, storage error or dropped trip is a ticket, and a shortened name is not
    interval: 1m
    input_series:
      - *uptime
      - {series: 'otelcol_processor_runguard_trips_dropped{job="otelcol", instance="a"}', values: 0x4 1x60}
      - {series: 'otelcol_processor_runguard_limit_hits{job="otelcol", instance="a", limit="max_sessions"}', values: _x5 1x60}
      - {series: 'otelcol_processor_runguard_limit_hits{job="otelcol", instance="a", limit="text_bytes"}', values: 0+9x60}
      - {series: 'otelcol_processor_runguard_state_errors{job="otelcol", instance="a", store="storage"}', values: _x5 1x60}
    promql_expr_test:
      - {eval_time: 4m, expr: *alerts, exp_samples: []}
      - {eval_time: 36m, expr: *alerts, exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardForgetting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a, limit: max_sessions}
            exp_annotations:
              summary: The collector at a has reached the limit max_sessions
              description: It forgets state early to stay within its memory, and may miss a runaway.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-limit-is-reached
              sessions_url: http://localhost:4391/
      - alertname: RunGuardStorageFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a}
            exp_annotations:
              summary: The collector at a could not save or load its state
              description: Spend and open breakers may not survive a restart.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#storage-fails
              sessions_url: http://localhost:4391/
      - alertname: RunGuardTripSpansDropped
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a}
            exp_annotations:
              summary: The collector at a dropped trip spans
              description: The trips were counted and the breakers work, but the tracing backend lacks their spans.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#trip-spans-are-dropped
              sessions_url: http://localhost:4391/

  - name: a short outage of shared state passes, and a long one is a ticket
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: 'otelcol_processor_runguard_state_errors{job="otelcol", instance="a", store="shared_state"}', values: _ 10 20 30x26 40+10x20}
    promql_expr_test:
      - {eval_time: 39m, expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', exp_samples: []}
    alert_rule_test:
      - alertname: RunGuardSharedStateFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a}
            exp_annotations:
              summary: The collector at a cannot share its state
              description: It judges each session by the spans that it has seen itself.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#shared-state-fails
              sessions_url: http://localhost:4391/

  - name: a budget alerts while a key is near or spent, through a restart, and not as a session's trip
    interval: 1m
    input_series:
      - series: 'otelcol_processor_runguard_budget_keys{job="otelcol", instance="a", budget="per customer", level="near"}'
        values: 0 3 0x20
      - series: 'otelcol_processor_runguard_budget_keys{job="otelcol", instance="a", budget="per customer", level="spent"}'
        values: 0 0 2x6 stale _ 2 0x10
      - series: 'otelcol_processor_runguard_budget_keys{job="otelcol", instance="b", budget="per customer", level="spent"}'
        values: 0 0 2x2
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="budget", pattern="period", action="alert"}'
        values: _ 3x20
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="budget", pattern="period", action="block"}'
        values: _ _ 2x20
    alert_rule_test:
      - {alertname: RunGuardBudgetSpent, eval_time: 1m}
      - alertname: RunGuardBudgetNear
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: ticket, budget: per customer}
            exp_annotations:
              summary: "A budget is nearly spent: per customer"
              description: At least 3 of its keys passed warn_at. Only a call that would pass the limit is refused.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-budget-is-near-or-spent
              sessions_url: http://localhost:4391/
              budgets_url: http://localhost:4391/budgets?name=per+customer
      - {alertname: RunGuardTripped, eval_time: 2m}
      - {alertname: RunGuardBreakerOpened, eval_time: 2m}
      - alertname: RunGuardBudgetSpent
        eval_time: 2m
        exp_alerts: &spent
          - exp_labels: {severity: page, budget: per customer}
            exp_annotations:
              summary: "A budget is spent: per customer"
              description: At least 2 of its keys reached the limit. If the budget blocks, the gate refuses their calls.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-budget-is-near-or-spent
              sessions_url: http://localhost:4391/
              budgets_url: http://localhost:4391/budgets?name=per+customer
      - {alertname: RunGuardBudgetSpent, eval_time: 10m, exp_alerts: *spent}
      - {alertname: RunGuardBudgetSpent, eval_time: 17m}
      - {alertname: RunGuardBudgetNear, eval_time: 17m}

  - name: a budget alerts from a pipeline's metrics too
    interval: 1m
    input_series:
      - series: 'runguard_last_trip_timestamp_seconds{service="shop", detector="budget", pattern="period", action="block"}'
        values: _ 60x10
    alert_rule_test:
      - {alertname: RunGuardBreakerOpened, eval_time: 2m}
      - {alertname: RunGuardBudgetNear, eval_time: 2m}
      - alertname: RunGuardBudgetSpent
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: "A budget is spent"
              description: At least 1 of its keys reached the limit. If the budget blocks, the gate refuses their calls.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#a-budget-is-near-or-spent
              sessions_url: http://localhost:4391/
              budgets_url: http://localhost:4391/budgets?name=
      - {alertname: RunGuardBudgetSpent, eval_time: 7m}

  - name: a proxy that guards little is a ticket, and a few calls or a small share are none
    interval: 1m
    input_series:
      - series: 'otelcol_receiver_runguard_proxy_calls_total{job="otelcol", instance="a", outcome="passed"}'
        values: 0+1x30 30x90
      - series: 'otelcol_receiver_runguard_proxy_unguarded_calls_total{job="otelcol", instance="a", reason="gate"}'
        values: 0+1x30 30x90
      - series: 'otelcol_receiver_runguard_proxy_calls{job="otelcol", instance="b", outcome="passed"}'
        values: 0+100x120
      - series: 'otelcol_receiver_runguard_proxy_unguarded_calls{job="otelcol", instance="b", reason="path"}'
        values: 0+5x120
    alert_rule_test:
      - {alertname: RunGuardProxyUnguarded, eval_time: 3m}
      - alertname: RunGuardProxyUnguarded
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a, reason: gate}
            exp_annotations:
              summary: The proxy at a passes calls unguarded, for the reason gate
              description: It got no verdict on them, or could not read them. They may not be stopped or charged.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#the-proxy-passes-calls-unguarded
              sessions_url: http://localhost:4391/
      - {alertname: RunGuardProxyUnguarded, eval_time: 100m}

  - name: a request that is turned away is a ticket for half an hour, unless it was an operator's or another program's
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - series: 'otelcol_processor_runguard_gate_requests{job="otelcol", instance="a", decision="unauthorized"}'
        values: _ 1x60
      - series: 'rpc_server_call_duration_count{job="otelcol", instance="a", rpc_response_status_code="RESOURCE_EXHAUSTED"}'
        values: _ 1x49 2x10
      - series: 'http_server_request_duration_count{job="otelcol", instance="a", http_request_method="POST", http_response_status_code="401", server_port="4391"}'
        values: 1+1x60
      - series: 'http_server_request_duration_count{job="shop", instance="b", http_request_method="POST", http_response_status_code="401"}'
        values: 1+1x60
    alert_rule_test:
      - alertname: RunGuardCallersLockedOut
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: ticket, job: otelcol, instance: a}
            exp_annotations:
              summary: The gate at a turns away callers for their token
              description: Their agents are unguarded, or their proxy stops every call.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#requests-are-turned-away
              sessions_url: http://localhost:4391/
      - alertname: RunGuardExportsRefused
        eval_time: 2m
        exp_alerts: &exports_refused
          - exp_labels: {severity: ticket, job: otelcol, instance: a}
            exp_annotations:
              summary: The collector at a refused spans for their size, format or token
              description: They are lost, and their spend is not counted.
              runbook_url: https://github.com/otel-runguard/runguard/blob/main/docs/runbook.md#requests-are-turned-away
              sessions_url: http://localhost:4391/
      - {alertname: RunGuardCallersLockedOut, eval_time: 45m}
      - {alertname: RunGuardExportsRefused, eval_time: 45m}
      - {alertname: RunGuardExportsRefused, eval_time: 55m, exp_alerts: *exports_refused}

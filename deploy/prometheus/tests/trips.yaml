# When a trip pages. One sample a minute; `stale` is a failed scrape, and `_` alone a Prometheus that is not running.
rule_files: [../rules.yaml]
evaluation_interval: 1m

# Each test has a collector that has run for a day, unless it says otherwise.
tests:
  - name: a service's first trip pages at once, and for five minutes
    interval: 1m
    input_series:
      - &uptime {series: 'otelcol_process_uptime{job="otelcol", instance="a"}', values: 86400+60x120}
      - &dropped {series: 'otelcol_processor_runguard_trips_dropped{job="otelcol", instance="a"}', values: 0x120}
      - series: &trips 'otelcol_processor_runguard_trips{job="otelcol", instance="a", service="shop", detector="tool_storm", pattern="repeat", action="block"}'
        values: _x10 1x30
    promql_expr_test:
      - {eval_time: 9m, expr: &alerts 'count by (alertname, service) (ALERTS{alertstate="firing"})', exp_samples: []}
      - {eval_time: 10m, expr: *alerts, exp_samples: &page [{labels: '{alertname="RunGuardBreakerOpened", service="shop"}', value: 1}]}
      - {eval_time: 14m, expr: *alerts, exp_samples: *page}
      - {eval_time: 16m, expr: *alerts, exp_samples: []}
      - {eval_time: 40m, expr: &counted 'sum(sum_over_time(runguard:counter:gain{counter="trips"}[1d]))', exp_samples: [{value: 1}]}

  - name: counters with _total and units page too
    interval: 1m
    input_series:
      - {series: 'otelcol_process_uptime_seconds_total{job="otelcol", instance="a"}', values: 86400+60x19 30+60x20}
      - {series: 'otelcol_processor_runguard_trips_dropped_total{job="otelcol", instance="a"}', values: 0x40}
      - series: &trips_total 'otelcol_processor_runguard_trips_total{job="otelcol", instance="a", service="shop", detector="tool_storm", pattern="repeat", action="block"}'
        values: _x10 1x30
    promql_expr_test:
      - {eval_time: 10m, expr: *alerts, exp_samples: *page}
      - {eval_time: 19m, expr: *alerts, exp_samples: []}
      - {eval_time: 20m, expr: *alerts, exp_samples: *page}
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 2}]}

  - name: a restart that changes the names loses no trip
    interval: 1m
    input_series:
      - {series: 'otelcol_process_uptime{job="otelcol", instance="a"}', values: 86400+60x19 stale}
      - {series: 'otelcol_process_uptime_seconds_total{job="otelcol", instance="a"}', values: _x20 30+60x20}
      - *dropped
      - {series: *trips, values: _x10 1x9 stale}
      - {series: *trips_total, values: _x20 1x20}
    promql_expr_test:
      - {eval_time: 20m, expr: *alerts, exp_samples: *page}
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 2}]}

  - name: a later trip pages again
    interval: 1m
    input_series: [*uptime, *dropped, {series: *trips, values: _x5 1x14 4x20}]
    promql_expr_test:
      - {eval_time: 19m, expr: *alerts, exp_samples: []}
      - {eval_time: 20m, expr: *alerts, exp_samples: *page}
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 4}]}

  - name: a trip before a new collector's first scrape pages
    interval: 1m
    input_series:
      - {series: &uptime_a 'otelcol_process_uptime{job="otelcol", instance="a"}', values: _x5 20+60x30}
      - {series: &dropped_a 'otelcol_processor_runguard_trips_dropped{job="otelcol", instance="a"}', values: _x5 0x30}
      - {series: *trips, values: _x5 1x30}
    promql_expr_test:
      - {eval_time: 5m, expr: *alerts, exp_samples: *page}
      - {eval_time: 30m, expr: *counted, exp_samples: [{value: 1}]}

  - name: a restart between two scrapes, after which the counter has its old value, pages
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x19 30+60x20}
      - *dropped
      - {series: *trips, values: _x5 1x35}
    promql_expr_test:
      - {eval_time: 19m, expr: *alerts, exp_samples: []}
      - {eval_time: 20m, expr: *alerts, exp_samples: *page}
      - {eval_time: 26m, expr: *alerts, exp_samples: []}
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 2}]}

  - name: a restart alone does not page, and the first trip long after it does
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x19 30+60x60}
      - *dropped
      - {series: *trips, values: _x5 1x14 stale _x29 1x20}
    promql_expr_test:
      - {eval_time: 20m, expr: *alerts, exp_samples: []}
      - {eval_time: 49m, expr: *alerts, exp_samples: []}
      - {eval_time: 50m, expr: *alerts, exp_samples: *page}

  - name: a restart after which the counter is lower, or higher, counts all of it
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x19 30+60x9 30+60x10}
      - *dropped
      - {series: *trips, values: _x5 7x14 2x9 3x10}
    promql_expr_test:
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 12}]}

  - name: in a crash loop each life's trip counts, though uptime never falls
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 10 20 30 90}
      - *dropped
      - {series: *trips, values: 1 1 1 1}
    promql_expr_test:
      - {eval_time: 3m, expr: *counted, exp_samples: [{value: 3}]}

  - name: a slow scrape is not taken for a restart
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400 86469 86520 86589 86640}
      - *dropped
      - {series: *trips, values: 1x4}
    promql_expr_test:
      - {eval_time: 4m, expr: *counted, exp_samples: []}

  - name: a failed scrape does not page again for an old trip
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x19 stale 87660+60x20}
      - {series: *dropped_a, values: 0x19 stale 0x20}
      - {series: *trips, values: _x5 1x14 stale 1x20}
    promql_expr_test:
      - {eval_time: 21m, expr: *alerts, exp_samples: []}
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 1}]}

  - name: a failed scrape does not end a page
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x5 stale 86820+60x5}
      - {series: *dropped_a, values: 0x5 stale 0x5}
      - {series: *trips, values: _x5 1 stale 1x5}
    promql_expr_test:
      - {eval_time: 6m, expr: *alerts, exp_samples: *page}

  - name: half an hour without Prometheus does not page again for an old trip
    interval: 1m
    input_series:
      - &uptime_with_gap {series: *uptime_a, values: 86400+60x19 _x30 89400+60x10}
      - &dropped_with_gap {series: *dropped_a, values: 0x19 _x30 0x10}
      - {series: *trips, values: _x5 1x14 _x30 1x10}
    promql_expr_test:
      - {eval_time: 50m, expr: *alerts, exp_samples: []}
      - {eval_time: 60m, expr: *counted, exp_samples: [{value: 1}]}

  - name: a first trip in that half hour pages when Prometheus is back
    interval: 1m
    input_series: [*uptime_with_gap, *dropped_with_gap, {series: *trips, values: _x50 1x10}]
    promql_expr_test:
      - {eval_time: 50m, expr: *alerts, exp_samples: *page}

  - name: two hours without Prometheus do not page again for an old trip
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x19 _x120 94800+60x10}
      - {series: *dropped_a, values: 0x19 _x120 0x10}
      - {series: *trips, values: _x5 1x14 _x120 1x10}
    promql_expr_test:
      - {eval_time: 150m, expr: *counted, exp_samples: [{value: 1}]}

  - name: when both restart, the old sample that lingers does not page, and a new trip does
    interval: 1m
    input_series:
      - {series: *uptime_a, values: 86400+60x19 _ 20+60x20}
      - {series: *dropped_a, values: 0x19 _ 0x20}
      - {series: *trips, values: _x5 1x14 _x3 1x10}
    promql_expr_test:
      - {eval_time: 22m, expr: *alerts, exp_samples: []}
      - {eval_time: 23m, expr: *alerts, exp_samples: *page}
      - {eval_time: 30m, expr: *counted, exp_samples: [{value: 2}]}

  - name: installing the rules does not page for yesterday's trips
    interval: 1m
    input_series: [*uptime, *dropped, {series: *trips, values: 9x9 10x5}]
    promql_expr_test:
      - {eval_time: 9m, expr: *counted, exp_samples: []}
      - {eval_time: 10m, expr: *alerts, exp_samples: *page}

  - name: several collectors make one page, and one's restart neither hides nor repeats another's trips
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - {series: *trips, values: _x5 5x24 6x10}
      - {series: 'otelcol_process_uptime_seconds_total{job="otelcol", instance="b"}', values: 86400+60x19 30+60x20}
      - {series: 'otelcol_processor_runguard_trips_dropped_total{job="otelcol", instance="b"}', values: 0x40}
      - series: 'otelcol_processor_runguard_trips_total{job="otelcol", instance="b", service="shop", detector="tool_storm", pattern="cycle", action="block"}'
        values: _x5 3x14 stale
    promql_expr_test:
      - {eval_time: 5m, expr: *alerts, exp_samples: *page}
      - {eval_time: 20m, expr: *alerts, exp_samples: []}
      - {eval_time: 30m, expr: *alerts, exp_samples: *page}
      - {eval_time: 40m, expr: *counted, exp_samples: [{value: 9}]}

  - name: a target with a service label of its own still names the agent's service, and may be relabelled
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", zone="old", service="otelcol", exported_service="shop", detector="budget", pattern="session", action="block"}'
        values: _x5 1x14 stale
      - series: 'otelcol_processor_runguard_trips{job="otelcol", instance="a", zone="new", service="otelcol", exported_service="shop", detector="budget", pattern="session", action="block"}'
        values: _x20 1x10
    promql_expr_test:
      - {eval_time: 5m, expr: *alerts, exp_samples: *page}
      - {eval_time: 20m, expr: *alerts, exp_samples: []}

  - name: trips page where the uptime metric is filtered out
    interval: 1m
    input_series: [*dropped, {series: *trips, values: _x5 2x14 1x10}]
    promql_expr_test:
      - {eval_time: 5m, expr: *alerts, exp_samples: *page}
      - {eval_time: 19m, expr: *alerts, exp_samples: []}
      - {eval_time: 20m, expr: *alerts, exp_samples: *page}

  - name: a trip pushed through a pipeline pages for five minutes, however long its series lasts
    interval: 1m
    input_series:
      - *uptime
      - *dropped
      - series: 'runguard_last_trip_timestamp_seconds{job="shop", collector="1", service="shop", detector="budget", pattern="session", action="block"}'
        values: _x10 590x19 1790 stale
    promql_expr_test:
      - {eval_time: 10m, expr: *alerts, exp_samples: *page}
      - {eval_time: 15m, expr: *alerts, exp_samples: []}
      - {eval_time: 33m, expr: *alerts, exp_samples: *page}
      - {eval_time: 35m, expr: *alerts, exp_samples: []}

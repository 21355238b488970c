# Turns trip spans into metrics and pushes them with the traces, for stacks that do not scrape the collector.
# `make collector-contrib` builds a collector for it. Set OTLP_BACKEND to your backend's OTLP/HTTP address.
extensions:
  file_storage:
    directory: &state ${env:RUNGUARD_STATE_DIR:-runguard-state}
    create_directory: true
    fsync: true
    recreate: true
    compaction: {on_start: true, cleanup_on_start: true, directory: *state}

receivers:
  otlp:
    # 64 MiB. At the defaults, a batch of long prompts is lost whole.
    protocols:
      grpc: {endpoint: localhost:4317, max_recv_msg_size_mib: 64}
      http: {endpoint: localhost:4318, max_request_body_size: 67108864}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  runguard: {storage: file_storage}
  # The labels of the collector's own trips metric, and one that keeps collectors' series apart.
  transform/trip_labels:
    error_mode: ignore
    metric_statements:
      - set(datapoint.attributes["detector"], datapoint.attributes["runguard.detector"])
      - set(datapoint.attributes["pattern"], datapoint.attributes["runguard.pattern"])
      - set(datapoint.attributes["action"], datapoint.attributes["runguard.action"])
      - set(datapoint.attributes["service"], resource.attributes["service.name"])
      - set(datapoint.attributes["collector"], resource.attributes["signal_to_metrics.service.instance.id"])
      - delete_matching_keys(datapoint.attributes, "^runguard[.]")
  # Leave this out if your backend wants deltas.
  delta_to_cumulative: {max_stale: 24h, max_streams: 10000}
  batch: {}

connectors:
  signal_to_metrics:
    spans:
      - name: runguard.trips
        description: Trips reported.
        unit: "{trip}"
        conditions: &is_trip ['span.name == "runguard.trip"']
        include_resource_attributes: &service
          - {key: service.name, default_value: unknown_service}
        attributes: &labels
          - key: runguard.detector
          - key: runguard.pattern
          - key: runguard.action
        sum: {value: "1", monotonic: true}
      # Alert on this one. A counter's first value shows no increase.
      - name: runguard.last_trip.timestamp
        description: When the collector last saw a trip, in Unix time.
        unit: s
        conditions: *is_trip
        include_resource_attributes: *service
        attributes: *labels
        gauge: {value: UnixSeconds(Now())}

exporters:
  otlp_http:
    endpoint: ${env:OTLP_BACKEND}

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      # batch also hands the connector one request at a time, which keeps its deltas in order.
      processors: [memory_limiter, runguard, batch]
      exporters: [otlp_http, signal_to_metrics]
    metrics/trips:
      receivers: [signal_to_metrics]
      processors: [transform/trip_labels, delta_to_cumulative, batch]
      exporters: [otlp_http]

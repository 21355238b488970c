# Keeps every trace that trips, and a share of the others. `make collector-contrib` builds a collector for it.
# Set OTLP_BACKEND to your backend's OTLP/HTTP address. docs/alerting.md gives the limits.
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
  memory_limiter: {check_interval: 1s, limit_mib: 3072}
  runguard: {storage: file_storage}
  tail_sampling:
    # The default strategy decides once, and then drops a trip that comes later. This one keeps
    # a trace as soon as a trip arrives, and judges afresh a trace that it has given up on.
    sampling_strategy: span-ingest
    # How long spans are held for a trip that may come. Memory grows with both.
    decision_wait: 10m
    decision_wait_after_root_received: 1m
    num_traces: 50000
    # Leave non_sampled_cache_size unset: a remembered "no" would drop late trips.
    decision_cache: {sampled_cache_size: 500000}
    policies:
      - name: tripped
        type: ottl_condition
        ottl_condition:
          error_mode: ignore
          span: ['span.name == "runguard.trip"']
      - name: others
        type: probabilistic
        probabilistic:
          sampling_percentage: ${env:SAMPLING_PERCENTAGE:-10}
  batch: {}

exporters:
  otlp_http:
    endpoint: ${env:OTLP_BACKEND}

service:
  extensions: [file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      # runguard comes first, because it must see every span.
      processors: [memory_limiter, runguard, tail_sampling, batch]
      exporters: [otlp_http]

# What `make run` serves. Everything listens on this machine only.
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
  # Guards any program that is given a base URL such as http://localhost:4392/openai/v1. See docs/proxy.md.
  runguard_proxy:
    endpoint: localhost:4392
    gate: {endpoint: "http://localhost:4390"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  runguard:
    storage: file_storage
    gate: {endpoint: localhost:4390}
    admin: {endpoint: localhost:4391}
    # While this is empty the pages can be read, but nobody can lift a breaker. Keep it out of your agents' environment.
    admin_token: ${env:RUNGUARD_ADMIN_TOKEN:-}
  batch: {}

exporters:
  # Put your backend's exporter here. Trips also show in the log.
  debug: {}

service:
  extensions: [file_storage]
  telemetry:
    metrics:
      # Only this level counts the exports that are refused for their size or their token.
      level: detailed
      readers:
        - pull:
            exporter:
              prometheus: {host: localhost, port: 8888, without_type_suffix: true, without_units: true}
  pipelines:
    traces:
      receivers: [otlp, runguard_proxy]
      processors: [memory_limiter, runguard, batch]
      exporters: [debug]

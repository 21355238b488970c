# What `make run` serves. Everything listens on this machine only.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: localhost:4317}
      http: {endpoint: localhost:4318}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  runguard:
    gate: {endpoint: localhost:4390}
    admin: {endpoint: localhost:4391}
  batch: {}

exporters:
  # Put your backend's exporter here. Trips also show in the log.
  debug: {}

service:
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus: {host: localhost, port: 8888, without_type_suffix: true, without_units: true}
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, runguard, batch]
      exporters: [debug]

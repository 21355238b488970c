# The second tier, behind router.yaml: any number of bin/otelcol-runguard with this config.
# Set POD_IP, VALKEY_ENDPOINT (host:port), VALKEY_PASSWORD and OTLP_BACKEND. docs/cluster.md has the limits.
extensions:
  runguard_valkey:
    endpoints: ["${env:VALKEY_ENDPOINT}"]
    username: runguard
    password: ${env:VALKEY_PASSWORD}
    # TLS is on. Add `tls: {ca_file: ...}` for a private authority, or `tls: {insecure: true}` to go without.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:POD_IP}:4317"}
      http: {endpoint: "${env:POD_IP}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  runguard:
    shared_state: runguard_valkey
    gate: {endpoint: "${env:POD_IP}:4390"}
    # Anyone who reaches this can reset a breaker. Add `auth` before opening it to the network.
    admin: {endpoint: localhost:4391}
  batch: {}

exporters:
  otlp_http:
    endpoint: ${env:OTLP_BACKEND}

service:
  extensions: [runguard_valkey]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus: {host: "${env:POD_IP}", port: 8888, without_type_suffix: true, without_units: true}
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, runguard, batch]
      exporters: [otlp_http]

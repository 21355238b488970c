# The second tier, behind router.yaml: any number of bin/otelcol-runguard with this config.
# Set POD_IP, VALKEY_ENDPOINT (host:port), VALKEY_PASSWORD, RUNGUARD_TOKEN and OTLP_BACKEND, and give each collector
# a volume of its own at /var/lib/runguard. docs/cluster.md has the limits.
extensions:
  file_storage:
    directory: &state ${env:RUNGUARD_STATE_DIR:-/var/lib/runguard}
    create_directory: true
    fsync: true
    recreate: true
    compaction: {on_start: true, cleanup_on_start: true, directory: *state}
  # What agents send to the gate and with their spans. The collector does not start without one.
  bearertokenauth: {token: "${env:RUNGUARD_TOKEN}"}
  runguard_valkey:
    endpoints: ["${env:VALKEY_ENDPOINT}"]
    username: runguard
    password: ${env:VALKEY_PASSWORD}
    # TLS is on. Add `tls: {ca_file: ...}` for a private authority, or `tls: {insecure: true}` to go without.

receivers:
  otlp:
    # 64 MiB. At the defaults, a batch of long prompts is lost whole.
    protocols:
      grpc: {endpoint: "${env:POD_IP}:4317", max_recv_msg_size_mib: 64, auth: {authenticator: bearertokenauth}}
      http: {endpoint: "${env:POD_IP}:4318", max_request_body_size: 67108864, auth: {authenticator: bearertokenauth}}
  # API keys pass through this, so add tls unless the network is private. Keep each caller on one collector: see docs/proxy.md.
  runguard_proxy:
    endpoint: ${env:POD_IP}:4392
    auth: {authenticator: bearertokenauth}
    gate: {endpoint: "http://${env:POD_IP}:4390", auth: {authenticator: bearertokenauth}}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  runguard:
    shared_state: runguard_valkey
    storage: file_storage
    gate: {endpoint: "${env:POD_IP}:4390", auth: {authenticator: bearertokenauth}}
    admin: {endpoint: localhost:4391}
    # While this is empty the pages can be read, but nobody can lift a breaker. Agents must not have it.
    admin_token: ${env:RUNGUARD_ADMIN_TOKEN:-}
  batch: {}

exporters:
  otlp_http:
    endpoint: ${env:OTLP_BACKEND}

service:
  extensions: [file_storage, bearertokenauth, runguard_valkey]
  telemetry:
    metrics:
      # Only this level counts the exports that are refused for their size or their token.
      level: detailed
      readers:
        - pull:
            exporter:
              prometheus: {host: "${env:POD_IP}", port: 8888, without_type_suffix: true, without_units: true}
  pipelines:
    traces:
      receivers: [otlp, runguard_proxy]
      processors: [memory_limiter, runguard, batch]
      exporters: [otlp_http]

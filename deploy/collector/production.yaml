# One collector in a container. The image, the Compose file and the Kubernetes manifests all run this.
extensions:
  health_check: {endpoint: 0.0.0.0:13133}
  file_storage:
    directory: &state ${env:RUNGUARD_STATE_DIR:-/var/lib/runguard}
    create_directory: true
    fsync: true
    recreate: true
    compaction: {on_start: true, cleanup_on_start: true, directory: *state}
  # What agents send to the gate and with their spans. The collector does not start without one.
  bearertokenauth: {token: "${env:RUNGUARD_TOKEN}"}
  # Operators' passwords, which agents must not have.
  basicauth:
    htpasswd: {file: /run/secrets/runguard/htpasswd}

receivers:
  otlp:
    # 64 MiB. At the defaults, a batch of long prompts is lost whole.
    protocols:
      grpc: {endpoint: 0.0.0.0:4317, max_recv_msg_size_mib: 64, auth: {authenticator: bearertokenauth}}
      http: {endpoint: 0.0.0.0:4318, max_request_body_size: 67108864, auth: {authenticator: bearertokenauth}}
  # API keys pass through this, so add tls unless the network is private. See docs/proxy.md.
  runguard_proxy:
    endpoint: 0.0.0.0:4392
    auth: {authenticator: bearertokenauth}
    gate: {endpoint: "http://127.0.0.1:4390", auth: {authenticator: bearertokenauth}}

processors:
  # Refuses spans from 80% of the container's memory. Keep GOMEMLIMIT below that.
  memory_limiter: {check_interval: 1s, limit_percentage: 90, spike_limit_percentage: 10}
  runguard:
    storage: file_storage
    gate: {endpoint: 0.0.0.0:4390, auth: {authenticator: bearertokenauth}}
    # Whoever gets in here can lift a breaker, so by default only the container itself can connect.
    admin:
      endpoint: ${env:ADMIN_HOST:-127.0.0.1}:4391
      auth: {authenticator: basicauth}
  batch: {}

exporters:
  # Put your backend's exporter here. Trips also show in the log.
  debug: {}

service:
  extensions: [health_check, file_storage, bearertokenauth, basicauth]
  telemetry:
    metrics:
      # Only this level counts the exports that are refused for their size or their token.
      level: detailed
      readers:
        - pull:
            exporter:
              prometheus: {host: 0.0.0.0, port: 8888, without_type_suffix: true, without_units: true}
  pipelines:
    traces:
      receivers: [otlp, runguard_proxy]
      processors: [memory_limiter, runguard, batch]
      exporters: [debug]

# The first tier, which sends all spans of a trace to one collector of the second (runguard.yaml).
# Set POD_IP, RUNGUARD_HOSTNAME and RUNGUARD_TOKEN.
#
# It needs the load-balancing exporter, which the stock otelcol-contrib has and this project's builds do not,
# so the routing is UNTESTED. Check it with `otelcol-contrib validate --config router.yaml`.
extensions:
  # What agents send to the gate and with their spans. The collector does not start without one.
  bearertokenauth: {token: "${env:RUNGUARD_TOKEN}"}

receivers:
  otlp:
    # 64 MiB. At the defaults, a batch of long prompts is lost whole.
    protocols:
      grpc: {endpoint: "${env:POD_IP}:4317", max_recv_msg_size_mib: 64, auth: {authenticator: bearertokenauth}}
      http: {endpoint: "${env:POD_IP}:4318", max_request_body_size: 67108864, auth: {authenticator: bearertokenauth}}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 1024}

exporters:
  load_balancing:
    routing_key: traceID
    # Spans wait and are retried here, and not for each collector, so those of one that has gone reach another.
    timeout: 30s
    retry_on_failure: {enabled: true}
    sending_queue: {enabled: true}
    protocol:
      otlp:
        headers: {authorization: "Bearer ${env:RUNGUARD_TOKEN}"}
        tls: {insecure: true}
        timeout: 20s
        retry_on_failure: {enabled: false}
        sending_queue: {enabled: false}
    resolver:
      # A name with one address for each collector of the second tier, such as a headless service's.
      dns: {hostname: "${env:RUNGUARD_HOSTNAME}"}

service:
  extensions: [bearertokenauth]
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
      receivers: [otlp]
      # No sampling here: RunGuard must see every span.
      processors: [memory_limiter]
      exporters: [load_balancing]

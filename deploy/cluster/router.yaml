# The first tier, which sends all spans of a trace to one collector of the second (runguard.yaml).
#
# UNTESTED. It needs the load-balancing exporter, which the stock otelcol-contrib has and this
# project's builds and tests do not. Check it with `otelcol-contrib validate --config router.yaml`.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:POD_IP}:4317"}
      http: {endpoint: "${env:POD_IP}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 512}

exporters:
  loadbalancing:
    routing_key: traceID
    protocol:
      otlp:
        tls: {insecure: true}
    resolver:
      # A name with one address for each collector of the second tier, such as a headless service's.
      dns: {hostname: "${env:RUNGUARD_HOSTNAME}"}

service:
  pipelines:
    traces:
      receivers: [otlp]
      # No sampling here: RunGuard must see every span.
      processors: [memory_limiter]
      exporters: [loadbalancing]

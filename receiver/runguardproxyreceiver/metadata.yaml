display_name: RunGuard Proxy Receiver
type: runguard_proxy
github_project: otel-runguard/runguard

status:
  disable_codecov_badge: true
  class: receiver
  stability:
    alpha: [traces]
  distributions: []

tests:
  config:
    endpoint: localhost:0

attributes:
  outcome:
    description: "Whether the proxy passed the call on, refused it, or only forwarded it because a RunGuard client guards it."
    type: string
    enum: [passed, refused, left_to_client]
  reason:
    description: "What the proxy could not do or read."
    type: string
    enum: [gate, path, websocket, request, reply, size, buffers, panic]

telemetry:
  metrics:
    receiver_runguard_proxy_calls:
      enabled: true
      stability: alpha
      description: Calls that came to the proxy for one of its upstreams.
      unit: "{call}"
      attributes: [outcome]
      sum: {value_type: int, monotonic: true}
    receiver_runguard_proxy_unguarded_calls:
      enabled: true
      stability: alpha
      description: Calls that were passed on without the gate's verdict, or without being read. Each counts under its first reason.
      unit: "{call}"
      attributes: [reason]
      sum: {value_type: int, monotonic: true}

display_name: RunGuard Valkey Extension
type: runguard_valkey
github_project: otel-runguard/runguard

status:
  disable_codecov_badge: true
  class: extension
  stability:
    alpha: [extension]
  distributions: []

tests:
  config:
    # The extension connects only when a processor uses it.
    endpoints: [valkey.invalid:6379]

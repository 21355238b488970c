# Limits that suit coding. Add them to the collector's config:
#   bin/otelcol-runguard --config collector-config.yaml --config deploy/claude-code/runguard.yaml
# A later config's list replaces an earlier one's, so if you have overrides of your own, copy this one to them instead.
processors:
  runguard:
    overrides:
      - services: [claude-code]
        detectors:
          # The default of $5 is spent in many an ordinary session.
          budget: {session_usd: 100}

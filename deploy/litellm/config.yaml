# The LiteLLM proxy, guarded by RunGuard. Copy all but model_list into your own config, and set the two addresses.
# It needs LiteLLM 1.108 or later: 1.100 ignores the timeout, so its calls hang while the gate does.
# If the collector needs a token, set RUNGUARD_TOKEN, and OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer $RUNGUARD_TOKEN".
model_list:
  - model_name: gpt-4o
    litellm_params: {model: openai/gpt-4o, api_key: os.environ/OPENAI_API_KEY}
  - model_name: claude-sonnet-4-5
    litellm_params: {model: anthropic/claude-sonnet-4-5, api_key: os.environ/ANTHROPIC_API_KEY}

# Stops loops, and refuses a session whose breaker is open. The gate is sent every prompt, and keeps none.
guardrails:
  - guardrail_name: runguard
    litellm_params:
      guardrail: generic_guardrail_api
      api_base: http://localhost:4390
      api_key: os.environ/RUNGUARD_TOKEN
      default_on: true
      # post_call tells RunGuard when a reply ended. Without it, an agent that waits between polls looks like a loop.
      mode: [pre_call, post_call]
      streaming_end_of_stream_only: true
      extra_headers: [x-runguard-session, x-runguard-scope, baggage]
      # Calls go through if the gate is down, slow or answers with an error.
      timeout: 1
      fail_on_error: false
      unreachable_fallback: fail_open

# Counts the dollars. It needs opentelemetry-sdk and opentelemetry-exporter-otlp-proto-http beside litellm[proxy].
litellm_settings:
  callbacks: [otel]
environment_variables:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://localhost:4318
  OTEL_BSP_SCHEDULE_DELAY: "500"
  # Spans go on to your tracing backend, and by default they hold every prompt and reply. Without those, a loop
  # that calls no tools goes unseen, and RunGuardBlind says so. SPAN_ONLY shows them to RunGuard and to the backend.
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: NO_CONTENT

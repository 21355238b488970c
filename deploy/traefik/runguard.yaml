# Guards a model endpoint with RunGuard's gate. Load it with Traefik's file provider. See docs/gate.md.
# Traefik fails closed: while the gate is down, every call gets a 500.
# If the gate needs a token, set RUNGUARD_TOKEN in Traefik's environment. With a wrong one, every call gets the gate's 401.
http:
  routers:
    model:
      rule: PathPrefix(`/`)
      middlewares: [runguard-token, runguard, runguard-headers]
      service: model
  middlewares:
    runguard-token:
      headers:
        customRequestHeaders: {X-RunGuard-Token: '{{ env "RUNGUARD_TOKEN" }}'}
    runguard:
      forwardAuth:
        # EDIT: the collector's gate.endpoint.
        address: http://127.0.0.1:4390/v1/gate
        # The gate gets neither the prompt nor the API key.
        authRequestHeaders:
          [X-RunGuard-Token, X-RunGuard-Session, X-RunGuard-Scope, X-Claude-Code-Session-Id, X-LiteLLM-Session-Id, Agent-Session-Id, baggage, traceparent]
    runguard-headers:
      headers:
        customRequestHeaders: {X-RunGuard-Token: "", X-RunGuard-Session: "", X-RunGuard-Scope: ""}
  services:
    model:
      loadBalancer:
        passHostHeader: false
        # EDIT: the model endpoint, without a path.
        servers: [{url: "http://127.0.0.1:8000"}]

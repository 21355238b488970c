# Guards a model endpoint with RunGuard's gate. Set the three addresses marked EDIT. See docs/gate.md.
# If the gate needs a token, set RUNGUARD_TOKEN in Envoy's environment. With a wrong one, every call gets the gate's 401.
static_resources:
  listeners:
    # EDIT: what the agents use as their base URL, with /v1.
    - address: {socket_address: {address: 127.0.0.1, port_value: 8080}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: model
                stream_idle_timeout: 600s
                route_config:
                  request_headers_to_remove: [x-runguard-session, x-runguard-scope]
                  virtual_hosts:
                    - name: model
                      domains: ["*"]
                      routes: [{match: {prefix: /}, route: {cluster: model, timeout: 0s}}]
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      # While the gate is down, calls go through.
                      failure_mode_allow: true
                      http_service:
                        server_uri: {uri: "http://runguard", cluster: runguard, timeout: 0.25s}
                        # Envoy keeps the call's method and adds its path. The gate answers all of them.
                        path_prefix: /v1/gate
                        authorization_request:
                          headers_to_add: [{key: x-runguard-token, value: "%ENVIRONMENT(RUNGUARD_TOKEN)%"}]
                      allowed_headers:
                        patterns: [{prefix: x-runguard-}, {suffix: session-id}, {exact: baggage}, {exact: traceparent}]
                      disallowed_headers:
                        patterns: [{exact: authorization}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: runguard
      type: STRICT_DNS
      load_assignment:
        cluster_name: runguard
        # EDIT: the collector's gate.endpoint.
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 4390}}}}]}]
    - name: model
      type: STRICT_DNS
      load_assignment:
        cluster_name: model
        # EDIT: the model endpoint. An https one also needs a transport_socket.
        endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8000}}}}]}]

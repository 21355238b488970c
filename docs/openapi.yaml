openapi: 3.0.3
info:
  title: RunGuard gate and admin API
  version: "1"
  description: |
    The gate and the admin routes are on separate listeners, and each is off unless it is configured. gate.md is the
    manual. Replies may gain properties. A path or method that is not listed here gets a plain-text 404 or 405.
  license: {name: Apache-2.0}
tags:
  - {name: gate, description: For agents and gateways.}
  - {name: admin, description: For operators. It also serves the live page at /.}

paths:
  /v1/gate:
    servers: &gate [{url: "http://localhost:4390"}]
    parameters:
      - name: session
        in: query
        description: A session's id. If a request names several sessions, in any of the ways, the strictest answer holds.
        schema: {type: array, items: {type: string}}
      - {name: X-RunGuard-Session, in: header, description: A session's id., schema: {type: string}}
      - {name: X-Claude-Code-Session-Id, in: header, description: A session's id., schema: {type: string}}
      - {name: X-LiteLLM-Session-Id, in: header, description: A session's id., schema: {type: string}}
      - {name: Agent-Session-Id, in: header, description: A session's id., schema: {type: string}}
      - name: baggage
        in: header
        description: W3C baggage. Each member whose key is in `session.keys` is a session's id. `service.name`, and those in a budget's `by`, name budget keys.
        schema: {type: string}
      - {name: traceparent, in: header, description: Names the session of a W3C trace., schema: {type: string}}
      - $ref: "#/components/parameters/scope"
      - {name: X-RunGuard-Scope, in: header, description: "The scope, if `?scope=` gives none.", schema: {type: string}}
      - name: call
        in: query
        description: |
          A new, random id for the model call that is about to be made. The gate holds the call's likely cost until it reads a
          span with that id as `runguard.call.id`, or for 10 minutes. Only with this are the parameters below read, and `wait` given.
        schema: {type: string}
      - {name: model, in: query, description: As `gen_ai.request.model`., schema: {type: string}}
      - {name: provider, in: query, description: As `gen_ai.provider.name`., schema: {type: string}}
      - {name: server_address, in: query, description: As `server.address`., schema: {type: string}}
      - {name: server_port, in: query, description: As `server.port`., schema: {type: integer}}
      - {name: input_bytes, in: query, description: "The size of the request's text, without images or files.", schema: {type: integer}}
      - {name: max_output_tokens, in: query, description: The request's cap on output., schema: {type: integer}}
      - {name: may_shrink, in: query, description: "The input may yet be trimmed, so the estimate must not refuse the call.", schema: {type: boolean}}
      - {name: budget_usd, in: query, description: As `runguard.limit.budget_usd`., schema: {type: number}}
    get:
      tags: [gate]
      operationId: askGate
      summary: Ask whether a session may go on
      description: What cannot be read is ignored, so there is no 400.
      responses:
        "200": {$ref: "#/components/responses/Allowed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403":
          description: The session's breaker is open.
          headers:
            X-Should-Retry: {$ref: "#/components/headers/X-Should-Retry"}
            X-RunGuard-Refusal:
              description: |
                The body as one line of ASCII, for proxies that discard it. If that is over 3 KiB, it has only `error`.
              required: true
              schema: {type: string}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Verdict"}}
    post:
      tags: [gate]
      operationId: postSpansAndAskGate
      summary: Have spans read, and then ask
      description: |
        The spans are never forwarded, and one that also arrives by export counts once. The first resource gives the
        scope if the request does not. If the request names no session, the verdict is for the span that ended last.
      requestBody:
        description: An OTLP ExportTraceServiceRequest. An empty body only asks.
        content:
          application/x-protobuf: {schema: {type: string, format: binary}}
          application/json: {schema: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/Allowed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403":
          description: The session's breaker is open. The spans have been read.
          headers:
            X-Should-Retry: {$ref: "#/components/headers/X-Should-Retry"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Verdict"}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongType"}
        "503": {$ref: "#/components/responses/Busy"}

  /v1/gate/{path}:
    servers: *gate
    x-any-method-and-path: true
    parameters:
      - {name: path, in: path, required: true, description: "Anything, slashes too. It is ignored.", schema: {type: string}}
    get:
      tags: [gate]
      operationId: askGateForProxy
      summary: Ask, with any method and path
      description: As `GET /v1/gate`, with its parameters, for a proxy that keeps its caller's method and path. A body is not read.
      responses:
        "200": {$ref: "#/components/responses/Allowed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403":
          description: The session's breaker is open.
          headers:
            X-Should-Retry: {$ref: "#/components/headers/X-Should-Retry"}
          content:
            application/json: {schema: {$ref: "#/components/schemas/Verdict"}}

  /v1/hooks/claude-code:
    servers: *gate
    post:
      tags: [gate]
      operationId: claudeCodeHook
      summary: Take one of Claude Code's HTTP hooks
      description: |
        It reads `UserPromptSubmit`, `SubagentStart`, `PostToolUse`, `PostToolUseFailure` and `PostToolBatch`, and can stop
        the first, the last, `Stop` and `SubagentStop`. Any other event gets an empty answer, but for a refused session's `SessionEnd`.
        It takes the parameters of `/v1/gate`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [hook_event_name, session_id]
              properties:
                hook_event_name: {type: string}
                session_id: {type: string}
      responses:
        "200":
          description: Empty if the agent may go on.
          content:
            application/json:
              schema:
                type: object
                properties:
                  continue: {type: boolean, enum: [false], description: Ends the turn.}
                  stopReason: {type: string}
                  hookSpecificOutput:
                    type: object
                    description: A warning for the model, given once.
                    properties:
                      hookEventName: {type: string}
                      additionalContext: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403":
          description: The session has ended while it is refused. Claude Code prints a failed `SessionEnd` hook even under `--print`.
          content:
            application/json: {schema: {type: object, required: [error], properties: {error: {$ref: "#/components/schemas/Error"}}}}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongType"}
        "503": {$ref: "#/components/responses/Busy"}

  /beta/litellm_basic_guardrail_api:
    servers: *gate
    post:
      tags: [gate]
      operationId: liteLLMGuardrail
      summary: Take a post from LiteLLM's generic guardrail
      description: |
        A `request` gives the newest tool calls and their results, and may be refused. A `response` gives only its time.
        It takes the parameters of `/v1/gate`, and their headers also from `request_headers`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [input_type]
              properties:
                input_type: {type: string, enum: [request, response]}
                litellm_trace_id: {type: string, nullable: true, description: The session's id.}
      responses:
        "200":
          description: The verdict.
          content:
            application/json:
              schema:
                type: object
                required: [action]
                properties:
                  action: {type: string, enum: [NONE, BLOCKED]}
                  blocked_reason: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongType"}
        "503": {$ref: "#/components/responses/Busy"}

  /v1/sessions:
    servers: &admin [{url: "http://localhost:4391"}]
    get:
      tags: [admin]
      operationId: listSessions
      summary: List this collector's sessions
      description: A parameter that is not listed here is an error, so that a misspelt filter does not select everything.
      parameters:
        - {name: service, in: query, schema: {type: string}}
        - {name: scope, in: query, description: A scope as replies spell it., schema: {type: string}}
        - {name: breaker_state, in: query, schema: {$ref: "#/components/schemas/BreakerState"}}
        - {name: search, in: query, description: A part of the id., schema: {type: string}}
        - name: sort
          in: query
          description: Dearest first, latest first, or by id. Only `id` is sure to list every busy session once.
          schema: {type: string, enum: [cost, last_seen, id], default: cost}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - &cursor
          name: cursor
          in: query
          description: The `next_cursor` of the page before. For 30 seconds, later pages keep the order of the first.
          schema: {type: string}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [sessions, total]
                properties:
                  sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
                  total: {type: integer, description: "The sessions that pass the filters, on all pages."}
                  next_cursor: {type: string, description: Absent on the last page.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}

  /v1/sessions/{id}:
    servers: *admin
    parameters: &session
      - {name: id, in: path, required: true, description: "The session's id, or `-` to give it as `?id=`.", schema: {type: string}}
      - {name: id, in: query, description: "For an id such as `..`, which no path can hold.", schema: {type: string}}
      - $ref: "#/components/parameters/scope"
    get:
      tags: [admin]
      operationId: getSession
      summary: Show a session and its evidence
      responses:
        "200":
          description: The session.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Evidence"}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}
        "404": {$ref: "#/components/responses/UnknownSession"}

  /v1/sessions/{id}/reset:
    servers: *admin
    parameters: *session
    post:
      tags: [admin]
      operationId: resetSession
      summary: Close the breaker, end any block or exemption, and start the budget afresh
      requestBody:
        description: Not read, but the Content-Type must be given.
        required: true
        content:
          application/json: {schema: {type: object}}
      responses:
        "200": {$ref: "#/components/responses/Changed"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}
        "404": {$ref: "#/components/responses/UnknownSession"}
        "415": {$ref: "#/components/responses/WrongType"}

  /v1/sessions/{id}/block:
    servers: *admin
    parameters: *session
    post:
      tags: [admin]
      operationId: blockSession
      summary: Open the breaker for a time
      description: The session need not have been seen. It replaces an earlier block or exemption.
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: &order
        "200": {$ref: "#/components/responses/Changed"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongType"}

  /v1/sessions/{id}/exempt:
    servers: *admin
    parameters: *session
    post:
      tags: [admin]
      operationId: exemptSession
      summary: Hold the breaker closed for a time
      description: Trips are still reported. The session need not have been seen. It replaces an earlier block or exemption.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [duration]
              additionalProperties: false
              properties:
                duration: {type: string, description: As for a block.}
                past_budgets: {type: boolean, description: Also lets the session spend past its period budgets.}
      responses: *order

  /v1/budgets:
    servers: *admin
    get:
      tags: [admin]
      operationId: listBudgets
      summary: List spend by budget, key and period
      parameters:
        - {name: name, in: query, schema: {type: string}}
        - {name: key, in: query, description: An empty one picks the unattributed calls., schema: {type: string}}
        - {name: search, in: query, description: A part of the key., schema: {type: string}}
        - {name: period, in: query, description: "`current`, `all`, or an RFC 3339 time within one.", schema: {type: string, default: current}}
        - {name: sort, in: query, schema: {type: string, enum: [spent, key], default: spent}}
        - *limit
        - *cursor
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [budgets, total]
                properties:
                  budgets: {type: array, items: {$ref: "#/components/schemas/Balance"}}
                  total: {type: integer}
                  next_cursor: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}

  /v1/budgets/raise:
    servers: *admin
    post:
      tags: [admin]
      operationId: raiseLimit
      summary: Set one key's limit for the current period
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, limit_usd]
              additionalProperties: false
              properties:
                name: {type: string}
                key: {type: string}
                limit_usd: {type: number, description: At least the configured limit.}
      responses:
        "200":
          description: The key after the change, which has been logged.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Balance"}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}
        "404": {$ref: "#/components/responses/UnknownSession"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongType"}

  /v1/blind-spots:
    servers: *admin
    get:
      tags: [admin]
      operationId: listBlindSpots
      summary: List what could not be seen or stopped in the last hour or two
      parameters:
        - {name: service, in: query, schema: {type: string}}
      responses:
        "200":
          description: By service, the most harmful first.
          content:
            application/json:
              schema:
                type: object
                required: [blind_spots, services]
                properties:
                  blind_spots:
                    type: array
                    items:
                      type: object
                      required: [service, instrumentation, missing, spans, cost_usd, share, detectors, cause, fix, fixable]
                      properties:
                        service: {type: string}
                        instrumentation: {type: string, description: The name of the spans' scope.}
                        missing: {type: string, description: As in the `blind_spans` metric.}
                        spans: {type: integer}
                        cost_usd: {type: number, description: Spent where it is missing. It is 0 for `session_id`.}
                        share: {type: number, description: That as a fraction of the service's spend.}
                        detectors: {type: array, items: {type: string}}
                        cause: {type: string}
                        fix: {type: string}
                        fixable: {type: boolean, description: False if the instrumentation cannot record it.}
                  services:
                    type: array
                    items:
                      type: object
                      required: [service, protection, reason, cost_usd, unjudged_usd, unjudged_share, unstopped_usd]
                      properties:
                        service: {type: string}
                        protection: {type: string, enum: [stopped, leaking, watched]}
                        reason: {type: string}
                        cost_usd: {type: number}
                        unjudged_usd: {type: number, description: Spent in sessions whose spans would not show a loop.}
                        unjudged_share: {type: number}
                        unstopped_usd: {type: number, description: Spent on calls that an open breaker should have stopped.}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}

  /v1/spend:
    servers: *admin
    get:
      tags: [admin]
      operationId: listSpend
      summary: List spend by day, service, model and agent, newest day first
      description: Days are in UTC, and are kept for 13 months. `/spend.csv` takes the same filters, and gives all rows at once.
      parameters:
        - {name: service, in: query, schema: {type: string}}
        - {name: from, in: query, description: The first day. By default the range has 35., schema: {type: string, format: date}}
        - {name: to, in: query, description: The last day. By default today., schema: {type: string, format: date}}
        - *limit
        - *cursor
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [spend, total]
                properties:
                  spend:
                    type: array
                    items:
                      type: object
                      required: [day, service, model, agent, cost_usd, guessed_usd, model_calls, input_tokens, cached_tokens, output_tokens]
                      properties:
                        day: {type: string, format: date}
                        service: {type: string}
                        model: {type: string, description: "`_other` past a day's first 100 pairs of model and agent, as is the agent."}
                        agent: {type: string}
                        cost_usd: {type: number}
                        guessed_usd: {type: number, description: The part of the cost that is a guess.}
                        model_calls: {type: integer}
                        input_tokens: {type: integer}
                        cached_tokens: {type: integer, description: The part of the input that was read from a cache.}
                        output_tokens: {type: integer}
                  total: {type: integer}
                  next_cursor: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}

  /v1/surges/accept:
    servers: *admin
    post:
      tags: [admin]
      operationId: acceptSurge
      summary: Count a service's latest surge as its usual, and end it if it goes on
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [service], additionalProperties: false, properties: {service: {type: string}}}
      responses:
        "200":
          description: The surge that was accepted, which has been logged.
          content:
            application/json:
              schema:
                type: object
                required: [service, pattern, began, reason]
                properties:
                  service: {type: string}
                  pattern: {type: string, enum: [hour, day]}
                  began: {type: string, format: date-time}
                  reason: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}
        "404": {$ref: "#/components/responses/UnknownSession"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/WrongType"}

  /v1/trips:
    servers: *admin
    get:
      tags: [admin]
      operationId: listTrips
      summary: List the last 10,000 trips or 7 days, newest first
      parameters:
        - {name: service, in: query, schema: {type: string}}
        - {name: detector, in: query, schema: {type: string}}
        - {name: pattern, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {type: string}}
        - {name: scope, in: query, schema: {type: string}}
        - {name: search, in: query, description: A part of the session's id or the budget's key., schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - *limit
        - *cursor
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [trips, total]
                properties:
                  trips: {type: array, items: {$ref: "#/components/schemas/PastTrip"}}
                  total: {type: integer}
                  next_cursor: {type: string}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/OtherSite"}

components:
  parameters:
    scope:
      name: scope
      in: query
      description: The values of the `session.scope` attributes, joined by `/`. A `%` in a value is written `%25`, and a `/` `%2F`.
      schema: {type: string}

  headers:
    X-Should-Retry:
      description: Tells model SDKs not to retry.
      required: true
      schema: {type: string, enum: ["false"]}

  requestBodies:
    Order:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [duration]
            additionalProperties: false
            properties:
              duration: {type: string, example: 90m, description: "From 1s to a year, in `s`, `m` and `h`."}

  responses:
    Allowed:
      description: The breaker is closed or half-open, the session is unknown, or the mode is `observe`. With `wait`, the call must not be made yet.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Verdict"}}
    Changed:
      description: The session after the change, which has been logged.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Session"}}
    BadRequest:
      description: The query or the body cannot be used. The message says why.
      content: &failure
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {$ref: "#/components/schemas/Error"}
    Unauthorized: {description: "The listener's auth extension refused the request, or an action lacks `admin_token`.", content: *failure}
    OtherSite: {description: "The request came from another site's page, or names a host that is not expected, or is an action while `admin_token` is empty.", content: *failure}
    UnknownSession: {description: This collector knows no such session or budget or surge., content: *failure}
    TooLarge: {description: "The body is over `max_request_body_size` or holds too many spans or items at the gate, or is over 1 KiB here.", content: *failure}
    Busy: {description: "The gate has no room for the body, or it came too slowly. The spans have not been read.", content: *failure}
    WrongType: {description: The Content-Type is not one that the route takes., content: *failure}

  schemas:
    Error:
      type: object
      description: Shaped as OpenAI's errors are, so that model SDKs show it.
      required: [code, type, message]
      properties:
        code: {type: string, description: "`runguard_breaker_open` in a refusal, and otherwise the status, such as `bad_request`."}
        type: {type: string, description: The same as `code`.}
        message: {type: string}

    BreakerState: {type: string, enum: [closed, open, half_open]}

    Breaker:
      type: object
      required: [breaker_state, cooldown_remaining_seconds, cost_usd]
      properties:
        breaker_state: {$ref: "#/components/schemas/BreakerState"}
        detector: {type: string, description: "What opened the breaker: a detector, or `manual`. Absent while it is closed."}
        pattern: {type: string}
        reason: {type: string, description: One sentence for a person.}
        cooldown_remaining_seconds:
          type: number
          nullable: true
          description: Until the breaker lets work through. 0 if it does, and null if only a reset helps.
        cost_usd: {type: number, description: The spend since the last reset.}
        warning:
          type: object
          description: A pattern that will be blocked if it goes on. The gate leaves it out in `observe` mode.
          required: [id, detector, pattern, message]
          properties:
            id: {type: string, description: Pass the message on once for each.}
            detector: {type: string}
            pattern: {type: string}
            message: {type: string, description: For the model.}

    Verdict:
      allOf:
        - $ref: "#/components/schemas/Breaker"
        - type: object
          required: [decision, session_id, limits]
          properties:
            decision: {type: string, enum: [allow, refuse, would_refuse, unknown_session, wait]}
            retry_after_ms: {type: integer, description: "With `wait`: when to ask again, with the same `call`."}
            call:
              type: object
              description: Given when the pattern is `would_exceed` or `busy`.
              required: [estimate_usd, left_usd]
              properties:
                estimate_usd: {type: number}
                left_usd: {type: number, description: What is not spent of the budget that is in the way.}
            session_id: {type: string, description: The session that decided it. Empty if the request names none.}
            scope: {type: string}
            same_as: {type: string, description: The id that the app's own spans give a session which the proxy made up.}
            limits:
              type: object
              description: The collector's own for the session's service.
              required: [budget_usd, validation_failures, tool_repeats, max_depth, cost_drift_ratio]
              properties:
                budget_usd: {type: number}
                validation_failures: {type: integer}
                tool_repeats: {type: integer}
                max_depth: {type: integer}
                cost_drift_ratio: {type: number}
            budget: &period_budget
              type: object
              description: The period budget that is spent, or has no room for a call.
              required: [name, key, limit_usd, spent_usd, renews_at]
              properties:
                name: {type: string}
                key: {type: string}
                limit_usd: {type: number}
                spent_usd: {type: number}
                renews_at: {type: string, format: date-time}
            error: {$ref: "#/components/schemas/Error"}

    Session:
      allOf:
        - $ref: "#/components/schemas/Breaker"
        - type: object
          required:
            [id, scope, service, mode, decision, total_cost_usd, budget_usd, turns, model_calls, tool_calls, input_tokens,
             output_tokens, last_seen]
          properties:
            id: {type: string}
            scope: {type: string}
            service: {type: string, description: The outermost service. Empty before the first span.}
            mode: {type: string, enum: [enforce, observe]}
            decision:
              type: string
              enum: [allow, refuse, would_refuse]
              description: The gate's answer to a request that names only this session. A spent period budget or a surge makes `breaker_state` open, as there.
            budget: *period_budget
            stopped_short: {type: string, description: "Why a call did not fit in a budget that has had no more room since. A smaller one still may."}
            blocked_until: {type: string, format: date-time}
            exempt_until: {type: string, format: date-time}
            past_budgets: {type: boolean, description: Set if the exemption holds for period budgets too.}
            total_cost_usd: {type: number, description: "The whole spend, resets or not."}
            budget_usd: {type: number, description: "The collector's budget, or the app's if that is tighter."}
            turns: {type: integer}
            model_calls: {type: integer}
            tool_calls: {type: integer}
            input_tokens: {type: integer}
            output_tokens: {type: integer}
            last_seen: {type: string, format: date-time, description: The last span or operator's action.}

    Evidence:
      allOf:
        - $ref: "#/components/schemas/Session"
        - type: object
          required: [models, trips, recent_tool_calls, recent_turns]
          properties:
            models: {$ref: "#/components/schemas/Models"}
            trips:
              type: array
              description: Each detector's latest, oldest first.
              items: {$ref: "#/components/schemas/Trip"}
            recent_tool_calls:
              type: array
              items:
                allOf:
                  - $ref: "#/components/schemas/Span"
                  - type: object
                    required: [time, tool, failed]
                    properties:
                      time: {type: string, format: date-time}
                      tool: {type: string}
                      failed: {type: boolean}
            recent_turns:
              type: array
              items:
                type: object
                required: [time, turns, model_calls, cost_usd]
                properties:
                  time: {type: string, format: date-time}
                  turns: {type: integer, description: More than 1 where a long session's old turns have been joined.}
                  model_calls: {type: integer}
                  cost_usd: {type: number}

    Trip:
      allOf:
        - $ref: "#/components/schemas/Span"
        - type: object
          required: [time, detector, pattern, action, reason, observed, threshold, evidence]
          properties:
            time: {type: string, format: date-time}
            detector: {type: string}
            pattern: {type: string}
            action: {type: string, enum: [block, warn, alert]}
            lifted: {type: boolean, description: "The finding no longer holds, or the warning has ended."}
            reason: {type: string}
            observed: {type: number}
            threshold: {type: number}
            agent: {type: string}
            tool: {type: string}
            validation_fields: {type: array, items: {type: string}}
            recursion_path: {type: array, items: {type: string}}
            evidence: {type: array, items: {$ref: "#/components/schemas/Span"}}
            override: {$ref: "#/components/schemas/Override"}

    PastTrip:
      allOf:
        - $ref: "#/components/schemas/Span"
        - type: object
          required: [id, time, detector, pattern, action, session_id, service, reason, observed, threshold, cost_after_trip_usd]
          properties:
            id: {type: string, description: "The trip's page is `/trip?id=` and this."}
            time: {type: string, format: date-time}
            detector: {type: string}
            pattern: {type: string}
            action: {type: string, enum: [block, warn, alert]}
            session_id: {type: string, description: "Empty for a tool outage, a period budget or a surge."}
            moved_to_session_id:
              type: string
              description: Set if a later span has named the trip's real session, for as long as that one is stopped or warned.
            scope: {type: string}
            service: {type: string}
            agent: {type: string}
            tool: {type: string}
            budget_name: {type: string}
            budget_key: {type: string}
            reason: {type: string}
            observed: {type: number}
            threshold: {type: number}
            cost_after_trip_usd: {type: number, nullable: true, description: Null once the session has been forgotten or reset.}
            override: {$ref: "#/components/schemas/Override"}

    Override:
      type: string
      description: YAML for the processor's config that would have spared the trip. Left out for a period budget, and if the config does not give the trip, as under an app's own limit.

    Balance:
      type: object
      required: [name, key, period_start, period_end, spent_usd, limit_usd, level, model_calls, input_tokens, output_tokens, models]
      properties:
        models: {$ref: "#/components/schemas/Models"}
        note: {type: string, description: "After a raise, set if the key is still at its limit or has spent nothing."}
        name: {type: string}
        key: {type: string}
        unattributed: {type: boolean, description: These calls lack one of the budget's attributes.}
        period_start: {type: string, format: date-time}
        period_end: {type: string, format: date-time}
        spent_usd: {type: number}
        limit_usd: {type: number, nullable: true}
        raised: {type: boolean, description: An operator set the limit.}
        level: {type: string, enum: [within, near, spent]}
        model_calls: {type: integer}
        input_tokens: {type: integer}
        output_tokens: {type: integer}

    Models:
      type: array
      description: >-
        The whole spend by model, the costliest first. `_other` has what is not kept by model: that of models past the first 16,
        what 0.2 counted, and the oldest spend of a record that over 64 collectors or restarts have shared.
      items:
        type: object
        required: [model, cost_usd, guessed_usd, model_calls, input_tokens, cached_tokens, output_tokens]
        properties:
          model: {type: string, description: Empty if the spans name none.}
          cost_usd: {type: number}
          guessed_usd: {type: number, description: The part of `cost_usd` that is a guess.}
          model_calls: {type: integer}
          input_tokens: {type: integer}
          cached_tokens: {type: integer, description: The part of `input_tokens` that was read from a cache.}
          output_tokens: {type: integer}

    Span:
      type: object
      required: [trace_id, span_id]
      properties:
        trace_id: {type: string, pattern: "^[0-9a-f]{32}$"}
        span_id: {type: string, pattern: "^[0-9a-f]{16}$"}

#!/usr/bin/env bash
# Installs the packed client outside the checkout, alone and then beside the oldest major releases that it supports.
set -euo pipefail
client=$(cd "$(dirname "$0")/.." && pwd)
export COLLECTOR=$client/../../bin/otelcol-runguard
app=$(mktemp -d)
trap 'rm -rf "$app"' EXIT
cd "$app"

echo '{"type": "module", "private": true}' >package.json
add() { npm install --silent --no-audit --no-fund "$@"; }

npm pack --silent "$client"
add ./otel-runguard-*.tgz @opentelemetry/api@1.9.1
node --input-type=commonjs --eval 'require("otel-runguard").session("without the AI SDK", () => {})'

add ai@6.0.347 @ai-sdk/{openai@3.0.141,anthropic@3.0.146} zod@4.6.7 @types/node@22 \
  @opentelemetry/{sdk-trace,context-async-hooks,resources}@2.12.2 @opentelemetry/exporter-trace-otlp-http@0.223.3
cp -r "$client/test" .
"$client/node_modules/.bin/tsc" --noEmit --strict --skipLibCheck --module nodenext --types node test/usage.ts
node --test test/*.test.js

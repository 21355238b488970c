package api

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/otel-runguard/runguard/internal/genai"
	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/policy"
	"github.com/otel-runguard/runguard/internal/spantest"
)

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) {
	return openapi3.NewLoader().LoadFromFile("../../docs/openapi.yaml")
})

// operations returns the spec's operations by route pattern.
func operations(t testing.TB) map[string]*openapi3.Operation {
	spec, err := loadSpec()
	require.NoError(t, err)
	all := map[string]*openapi3.Operation{}
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			pattern := method + " " + path
			if item.Extensions["x-any-method-and-path"] == true {
				pattern = strings.TrimSuffix(path, "}") + "...}"
			}
			all[pattern] = operation
		}
	}
	return all
}

func requireDocumented(t testing.TB, request *http.Request, answer reply) {
	t.Helper()
	all, mux := operations(t), http.NewServeMux()
	for pattern := range all {
		mux.Handle(pattern, http.NotFoundHandler())
	}
	_, pattern := mux.Handler(request)
	require.Contains(t, all, pattern)
	response := all[pattern].Responses.Status(answer.status)
	require.NotNil(t, response, "%s has no %d in the spec", pattern, answer.status)
	for name, header := range response.Value.Headers {
		require.NotEmpty(t, answer.header.Get(name), name)
		require.NoError(t, header.Value.Schema.Value.VisitJSON(answer.header.Get(name)))
	}
	schema := response.Value.Content.Get(jsonType).Schema.Value
	require.NoError(t, schema.VisitJSON(answer.body))
	documented := propertyPaths(schema, "")
	for _, path := range keyPaths(answer.body, "") {
		require.Contains(t, documented, path, "%s answers with a property that the spec lacks", pattern)
	}
}

func propertyPaths(schema *openapi3.Schema, prefix string) (paths []string) {
	for _, part := range schema.AllOf {
		paths = append(paths, propertyPaths(part.Value, prefix)...)
	}
	if schema.Items != nil {
		paths = append(paths, propertyPaths(schema.Items.Value, prefix)...)
	}
	for name, property := range schema.Properties {
		paths = append(append(paths, prefix+name), propertyPaths(property.Value, prefix+name+".")...)
	}
	return paths
}

func keyPaths(value any, prefix string) (paths []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			paths = append(paths, keyPaths(item, prefix)...)
		}
	case map[string]any:
		for name, property := range value {
			paths = append(append(paths, prefix+name), keyPaths(property, prefix+name+".")...)
		}
	}
	return paths
}

func TestTheSpecIsValidAndHasEachListenersRoutes(t *testing.T) {
	spec, err := loadSpec()
	require.NoError(t, err)
	require.NoError(t, spec.Validate(t.Context()))
	tagged := map[string][]string{}
	for pattern, operation := range operations(t) {
		tagged[operation.Tags[0]] = append(tagged[operation.Tags[0]], pattern)
	}
	r := newRig(t)
	assert.ElementsMatch(t, slices.Collect(maps.Keys(r.gate.routes())), tagged["gate"])
	assert.ElementsMatch(t, slices.Collect(maps.Keys(r.admin.routes())), tagged["admin"])
}

func TestTheSpecHasTheListingsParameters(t *testing.T) {
	schemas := map[string]*openapi3.Schema{}
	for _, parameter := range operations(t)["GET /v1/sessions"].Parameters {
		schemas[parameter.Value.Name] = parameter.Value.Schema.Value
	}
	assert.ElementsMatch(t, append([]string{"sort", "limit", "cursor"}, sessionFilters...), slices.Collect(maps.Keys(schemas)))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(orders)), schemas["sort"].Enum)
	assert.Equal(t, maxPageSize, int(*schemas["limit"].Max))
	assert.EqualValues(t, defaultPageSize, schemas["limit"].Default)
}

func TestEveryPropertyInTheSpecIsSent(t *testing.T) {
	r := newRig(t, scopedBy("tenant"), dailyBudget, func(c *guard.Config) {
		c.Overrides = []policy.Override{{Services: []string{"gentle"}, Detectors: map[string]any{"tool_storm": map[string]any{"action": "warn"}}}}
	})
	r.app.Resource = map[string]any{"tenant": "a"}
	retry := spantest.Chat(1, 1).Retrying("severity")
	deep := spantest.Agent("d", spantest.Chat(1, 1))
	for _, name := range strings.Fields("c b a") {
		deep = spantest.Agent(name, spantest.Delegate(deep))
	}
	r.play(storm("s"), spantest.Agent("form", spantest.Times(4, retry)).Session("s"), deep.Session("s"))

	sent := keyPaths(r.get("/v1/sessions/s?scope=a").body, "")
	verdict := keyPaths(r.ask("?session=s&scope=a").body, "")
	for _, action := range []string{"block", "exempt"} {
		sent = append(sent, keyPaths(r.act("s/"+action+"?scope=a", `{"duration": "1h"}`).body, "")...)
	}
	sent = append(sent, keyPaths(r.act("s/exempt?scope=a", `{"duration": "1h", "past_budgets": true}`).body, "")...)
	r.plan("crowded", "first", 15)
	verdict = append(verdict, keyPaths(r.plan("crowded", "second", 15).body, "")...)
	r.app.Service = "gentle"
	r.play(storm("warned"), billed("acme", "rich", 30))
	sent = append(sent, keyPaths(r.get("/v1/sessions/warned?scope=a").body, "")...)
	verdict = slices.Concat(verdict, keyPaths(r.ask("?session=warned&scope=a").body, ""), keyPaths(r.ask("", "Baggage: customer.id=acme").body, ""))
	r.play(spantest.Agent("a", spantest.Chat(1, 1)).Session("warned"))
	sent = append(sent, keyPaths(r.get("/v1/sessions/warned?scope=a").body, "")...)
	r.play(billed("thrifty", "short", 18))
	r.ask("?session=short&scope=a&call=c&model=gpt-4o&input_bytes=8000000&max_output_tokens=1")
	sent = slices.Concat(sent, keyPaths(r.get("/v1/sessions/rich?scope=a").body, ""), keyPaths(r.get("/v1/sessions/short?scope=a").body, ""))
	late := r.app.Trace(spantest.Agent("a", spantest.Chat(1, 1).With(genai.GuessedSessionKey, "guessed")).Session("named"))
	for _, span := range late {
		r.export(spantest.Spans{span})
	}
	verdict = append(verdict, keyPaths(r.ask("?session=guessed&scope=a").body, "")...)
	spec, err := loadSpec()
	require.NoError(t, err)
	assert.Subset(t, sent, propertyPaths(spec.Components.Schemas["Evidence"].Value, ""))
	assert.Subset(t, verdict, propertyPaths(spec.Components.Schemas["Verdict"].Value, ""))
}

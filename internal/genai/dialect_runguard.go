package genai

import (
	"math"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/otel-runguard/runguard/internal/genai/rawjson"
	"github.com/otel-runguard/runguard/internal/pricing"
)

const (
	tripSpan       = "runguard.trip"
	validationSpan = "runguard.validation"
	ownSessionKey  = "runguard.session.id"
	// refusalCode is in the body of the gate's refusal, and so in the error of a client that got one.
	refusalCode = "runguard_breaker_open"
	// refusalClass is the exception that the Python client raises.
	refusalClass = "BreakerOpen"
	// maxBudgetUSD keeps a budget within what nano-dollars can hold.
	maxBudgetUSD = 1e9
)

// CallIDKey is the attribute by which a span ends the gate's hold for a call.
const CallIDKey = "runguard.call.id"

// DigestCallID returns the Fact.CallID of an id.
func DigestCallID(id string) Digest { return digestOf(id) }

var (
	reportedDepth = newField()
	gated         = newField()
	callID        = newField()
	invalidFields = newField()
	budgetLimit   = newField()
	failureLimit  = newField()
	repeatLimit   = newField()
	depthLimit    = newField()
	driftLimit    = newField()
	auxiliary     = newField()
	refetched     = newField()
	inputBytes    = newField()
	outputBytes   = newField()
)

// runGuard is what RunGuard's own clients and proxy add to spans.
var runGuard = dialect{
	keys: map[field][]string{
		reportedDepth: {"runguard.depth"},
		usageObject:   {"runguard.usage"},
		webSearches:   {"runguard.web_searches"},
		fileSearches:  {"runguard.file_searches"},
		inputBytes:    {"runguard.input_bytes"},
		outputBytes:   {"runguard.output_bytes"},
		refetched:     {"runguard.refetched"},
		auxiliary:     {"runguard.auxiliary"},
		gated:         {"runguard.gated"},
		callID:        {CallIDKey},
		invalidFields: {"runguard.validation.fields"},
		budgetLimit:   {"runguard.limit.budget_usd"},
		failureLimit:  {"runguard.limit.validation_failures"},
		repeatLimit:   {"runguard.limit.tool_repeats"},
		depthLimit:    {"runguard.limit.max_depth"},
		driftLimit:    {"runguard.limit.cost_drift_ratio"},
	},
	sessionKeys: []string{ownSessionKey},
	marks:       setOf(auxiliary, reportedDepth, gated, callID, budgetLimit, failureLimit, repeatLimit, depthLimit, driftLimit),
	refine: func(r *reading) {
		const nanoDollar = 1e-9
		r.Gated = r.flag(gated)
		if id := r.str(callID); id != "" {
			r.CallID = DigestCallID(id)
		}
		r.Auxiliary = r.Auxiliary || r.flag(auxiliary)
		r.Depth = int(r.whole(reportedDepth, 0))
		r.Limits = Limits{
			Budget:             pricing.FromUSD(r.number(budgetLimit, nanoDollar, maxBudgetUSD)),
			CostDriftRatio:     r.number(driftLimit, math.Nextafter(1, 2), math.MaxFloat64),
			ValidationFailures: r.whole(failureLimit, 2),
			ToolRepeats:        r.whole(repeatLimit, 2),
			MaxDepth:           r.whole(depthLimit, 1),
		}
	},
}

func (r *reading) whole(f field, lowest float64) int32 {
	n := r.number(f, lowest, math.MaxInt32)
	if n != math.Trunc(n) {
		r.Malformed = true
		return 0
	}
	return int32(n)
}

func isOwnSpan(name string) bool { return name == tripSpan || name == validationSpan }

func (r *reading) readOwnSpan() {
	switch r.span.Name() {
	case tripSpan:
		*r.Fact = Fact{Kind: Ignored}
	case validationSpan:
		r.Kind = ValidationReport
		if value, ok := r.value(invalidFields); ok && value.Type() == pcommon.ValueTypeSlice {
			for _, path := range value.Slice().All() {
				r.addDottedPath(path.Str())
			}
		} else {
			for path := range rawjson.Elements(r.str(invalidFields)) {
				r.addDottedPath(r.decode(path))
			}
		}
		r.Invalid = r.validation()
	}
}

// wasRefused reports whether a failed span failed because RunGuard refused it.
func (r *reading) wasRefused() bool {
	e := r.exception()
	for _, text := range [...]string{e.kind, r.str(errorType), r.span.Status().Message(), e.message, r.str(errorMessage)} {
		if strings.Contains(text, refusalCode) || raisesRefusal(text) {
			return true
		}
	}
	// Only the stack trace shows what an exception group holds.
	return strings.HasSuffix(e.kind, "ExceptionGroup") && (raisesRefusal(e.stack) || strings.Contains(e.stack, refusalCode))
}

// raisesRefusal reports whether a line of the text opens with the client's
// exception. Another library's exception of the same name has another module.
func raisesRefusal(text string) bool {
	if !strings.Contains(text, refusalClass) {
		return false
	}
	for line := range strings.Lines(text) {
		name := strings.TrimLeft(line, " |")
		if end := strings.IndexAny(name, ":( \r\n"); end >= 0 {
			name = name[:end]
		}
		if name == refusalClass || strings.HasPrefix(name, "runguard.") && strings.HasSuffix(name, "."+refusalClass) {
			return true
		}
	}
	return false
}

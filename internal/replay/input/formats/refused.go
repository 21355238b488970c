package formats

import (
	"fmt"
	"regexp"
)

// HowToGetOTLP is the advice that fits any tool.
const HowToGetOTLP = "send the app's spans to a collector with the file exporter, and replay what that writes"

// UnreadError is for a format that is known, but not read.
type UnreadError struct{ Format, Fix string }

func (e *UnreadError) Error() string {
	return fmt.Sprintf("it looks like %s, which replay does not read; %s", e.Format, e.Fix)
}

const (
	unpack        = "unpack it first"
	usePhoenixAPI = "save GET /v1/projects/NAME/spans from Phoenix instead"
)

var otherSignals = format{marks: [][]string{
	{"resourceMetrics"}, {"resourceLogs"}, {"resourceProfiles"}, {"resource_metrics"}, {"resource_logs"}, {"body", "severity_number"},
	{"scopeMetrics"}, {"scopeLogs"}, {"dataPoints"}, {"hrTime"},
}}

var unreadJSON = []struct {
	format
	fix string
}{
	{
		format{name: "Zipkin's JSON", marks: [][]string{{"traceId", "id", "localEndpoint"}, {"traceId", "id", "timestamp", "duration"}}},
		"post it to a collector with the zipkin receiver and the file exporter, and replay what that writes",
	},
	{format{name: "a LangSmith export", marks: [][]string{{"run_type"}, {"dotted_order"}}}, HowToGetOTLP},
	{format{name: errLangfuseList.Format, is: isBareLangfuseTrace}, errLangfuseList.Fix},
	{
		format{name: "MLflow's traces without their spans", is: func(o object) bool { return o.has("trace_location") && !o.has("spans") }},
		"save to_json() of each trace from mlflow.search_traces(return_type=\"list\") instead",
	},
	{format{name: "the OpenAI Agents SDK's own trace format", marks: [][]string{{"span_data"}, {"object", "workflow_name"}}}, HowToGetOTLP},
	{format{name: "Datadog's spans", marks: [][]string{{"span_id", "meta"}}}, HowToGetOTLP},
	{format{name: "AWS X-Ray's segments", marks: [][]string{{"Segments"}, {"Traces"}, {"trace_id", "subsegments"}}}, HowToGetOTLP},
	{format{name: "the output of Go's stdouttrace exporter", marks: [][]string{{"SpanContext", "StartTime"}}}, HowToGetOTLP},
	{format{name: "a Claude Code transcript", marks: [][]string{{"parentUuid", "sessionId"}}}, HowToGetOTLP},
	{format{name: "a Phoenix data frame", marks: [][]string{{"context.span_id"}, {"context.trace_id"}}}, usePhoenixAPI},
	{format{name: "Tempo's search results", marks: [][]string{{"traceID", "rootServiceName"}}}, "save GET /api/traces/ID for each trace instead"},
}

// refusal says why an object is not read, if that is known.
func refusal(o object) error {
	if otherSignals.fits(o) && !otlp.fits(o) {
		return ErrOtherSignal
	}
	for _, f := range unreadJSON {
		if f.fits(o) {
			return &UnreadError{f.name, f.fix}
		}
	}
	return nil
}

var unreadFiles = []struct {
	start *regexp.Regexp
	UnreadError
}{
	{regexp.MustCompile(`^PK\x03\x04`), UnreadError{"a zip archive", unpack}},
	{regexp.MustCompile(`^.7zXZ\x00`), UnreadError{"an xz archive", unpack}},
	{regexp.MustCompile(`(?s)^[^\x00]{1,100}\x00.*\x00ustar[\x00 ]`), UnreadError{"a tar archive", unpack}},
	{regexp.MustCompile(`^PAR1`), UnreadError{"Parquet", HowToGetOTLP}},
	{regexp.MustCompile(`^SQLite format 3`), UnreadError{"an SQLite database", HowToGetOTLP}},
	{regexp.MustCompile(`^[^{\n]*,"?context\.span_id\b`), UnreadError{"a Phoenix data frame", usePhoenixAPI}},
	{regexp.MustCompile(`^[^{\n]*\bSpanAttributes\b`), UnreadError{"ClickHouse's rows as a table", "add FORMAT JSONEachRow to the query"}},
	{regexp.MustCompile(`^[^{\n]*\bparent_?[oO]bservation_?[iI]d\b`), UnreadError{"Langfuse's observations as CSV", "export them as JSON or JSONL"}},
	{regexp.MustCompile(`(?m)^[^{"\n]*ResourceSpans #\d+\r?$`), UnreadError{"the debug exporter's text", "use the file exporter instead"}},
	{regexp.MustCompile(`(?m)^\{\r?\n  (resource: \{|traceId: ')`), UnreadError{"the output of Node's ConsoleSpanExporter", HowToGetOTLP}},
}

// Refuse names the format of a file that is not JSON, from its first bytes. It returns nil for one that it does not know.
func Refuse(head []byte) error {
	for _, f := range unreadFiles {
		if f.start.Match(head) {
			return &f.UnreadError
		}
	}
	return nil
}

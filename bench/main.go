// Command bench measures RunGuard beside components that a
// pipeline already has. Run it from the repository's root with `make bench`.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"text/tabwriter"
)

var (
	out        = flag.String("out", "", "write the results to this file as JSON")
	only       = flag.String("only", "", "run only the experiments that match this regular expression")
	rounds     = flag.Int("rounds", 9, "timed rounds of each measurement")
	roundSpans = flag.Int("spans", 50_000, "spans in a round")
	warmSpans  = flag.Int("warm", 2_000_000, "spans that fill RunGuard's tables before it is timed")
	profile    = flag.String("cpuprofile", "", "write a profile of RunGuard's timed rounds to this file")
	collector  = flag.String("collector", "bin/otelcol-runguard", "the built collector")
)

// result is one row of the summary.
type result struct {
	Measure string  `json:"measure"`
	Value   float64 `json:"value"`
}

func main() {
	flag.Parse()
	chosen := must(regexp.Compile(*only))
	defer startProfile()()
	fmt.Printf("%s on %s/%s, %d cores. Medians of %d rounds of %d spans, with the lowest and highest.\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), *rounds, *roundSpans)
	results := []result{}
	for _, e := range experiments {
		if chosen.MatchString(e.name) {
			fmt.Printf("\n%s\n", e.name)
			results = append(results, e.run()...)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nMEASURE\tVALUE")
	for _, r := range results {
		fmt.Fprintf(table, "%s\t%.2f\n", r.Measure, r.Value)
	}
	check(table.Flush())
	if *out != "" {
		check(os.WriteFile(*out, append(must(json.MarshalIndent(results, "", "  ")), '\n'), 0o644))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

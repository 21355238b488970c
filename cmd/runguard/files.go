package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/otel-runguard/runguard/internal/replay/input"
	"github.com/otel-runguard/runguard/internal/replay/input/formats"
	"github.com/otel-runguard/runguard/internal/report"
)

const namedFiles = 3

// describeFiles says which files could not be read, and which added nothing.
func describeFiles(found *report.Replay, files []*input.File, hasGenAI map[*input.File]bool) {
	var skipped, empty, withoutGenAI, mixed []string
	for _, f := range files {
		switch {
		case f.Bystander():
			skipped = append(skipped, f.Name)
		case f.Foreign() && f.ProblemCount == 0:
			found.Problems = append(found.Problems, f.Name+" has no traces: it holds only metrics, logs or profiles")
		case f.Foreign():
			found.Problems = append(found.Problems, fmt.Sprintf("%s is in no format that replay reads (%v); %s", f.Name, f.Problems[0], formats.HowToGetOTLP))
		case !f.HasSpans && f.ProblemCount == 0:
			empty = append(empty, f.Name)
		default:
			if f.HasSpans {
				found.Files++
			}
			if f.OtherOutput > 0 {
				mixed = append(mixed, f.Name)
			}
			found.Problems = append(found.Problems, problemsOf(f)...)
			if f.HasSpans && !hasGenAI[f] {
				withoutGenAI = append(withoutGenAI, f.Name)
			}
		}
	}
	found.Skipped = int64(len(skipped))
	note := func(what string, names []string) {
		if len(names) > namedFiles+1 {
			names = append(names[:namedFiles], english.Plural(len(names)-namedFiles, "other file", ""))
		}
		if len(names) > 0 {
			found.Notes = append(found.Notes, what+strings.Join(names, ", "))
		}
	}
	note("skipped, as not traces: ", skipped)
	note("skipped the lines that are not spans in ", mixed)
	if i := slices.IndexFunc(files, func(f *input.File) bool { return f.Continues }); i >= 0 && !slices.ContainsFunc(files, func(f *input.File) bool { return f.Ends }) {
		found.Partial = true
		note("spans are missing, since the last page is not there of the list that goes on after ", []string{files[i].Name})
	}
	note("no spans in ", empty)
	note("no GenAI spans in ", withoutGenAI)
}

func problemsOf(f *input.File) (problems []string) {
	for _, problem := range f.Problems {
		problems = append(problems, fmt.Sprintf("%s: %v", f.Name, problem))
	}
	if more := int(f.ProblemCount) - len(f.Problems); more > 0 {
		problems = append(problems, fmt.Sprintf("%s: %s could not be read", f.Name, english.Plural(more, "more part", "")))
	}
	return problems
}

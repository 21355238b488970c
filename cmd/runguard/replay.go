package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/otel-runguard/runguard/internal/guard"
	"github.com/otel-runguard/runguard/internal/replay"
	"github.com/otel-runguard/runguard/internal/replay/input"
	"github.com/otel-runguard/runguard/internal/report"
)

const replayHelp = `Say what RunGuard would have said about recorded traces, and what stopping there would have saved.

Input is OTLP as JSON or protobuf; JSON from Jaeger, Tempo, Phoenix, ClickHouse, Langfuse or MLflow; or what
Copilot's file exporter or Python's console exporter wrote. It may be compressed with gzip, zstd or bzip2.
A folder stands for the files in and beneath it, and "-" or no argument for standard input.

Exit status:
  0  all input was read
  1  something tripped, with --fail-on-trip
  2  a wrong flag, config or path, or the output could not be written
  3  some input could not be read
  4  the input has no GenAI spans`

const replayExamples = `  runguard replay traces.jsonl
  runguard replay --config collector-config.yaml --html report.html yesterday/
  runguard replay --format json --fail-on-trip < traces.jsonl.gz`

type replayFlags struct {
	configs                 []string
	processor, format, html string
	top                     int
	failOnTrip              bool
}

func replayCommand(outcome *status) *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use:     "replay [flags] [FILE|FOLDER]...",
		Short:   "Say what RunGuard would have said about recorded traces",
		Long:    replayHelp,
		Example: replayExamples,
		RunE: func(command *cobra.Command, paths []string) (err error) {
			*outcome, err = f.run(command, paths)
			return err
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.configs, "config", nil, "take the settings from this collector `YAML` file; repeat to merge several")
	flags.StringVar(&f.processor, "processor", "", "the `ID` of the processor to use if the config has several, such as runguard/strict")
	flags.StringVar(&f.format, "format", "table", "`FORMAT` of standard output: table or json")
	flags.StringVar(&f.html, "html", "", "also write a self-contained page to this `FILE`")
	flags.IntVar(&f.top, "top", 10, "show at most `N` rows in each table")
	flags.BoolVar(&f.failOnTrip, "fail-on-trip", false, "exit with status 1 if anything trips")
	return command
}

func (f *replayFlags) run(command *cobra.Command, paths []string) (status, error) {
	stderr := command.ErrOrStderr()
	if err := f.check(); err != nil {
		return statusFailed, err
	}
	config, err := loadConfig(command.Context(), f.configs, f.processor, func(warning string) { tell(stderr, warning) })
	if err != nil {
		return statusFailed, err
	}
	if len(paths) == 0 {
		if _, isTerminal := terminalWidth(command.InOrStdin()); isTerminal {
			return statusFailed, errors.New("name a file or folder of traces, or pipe them in; see runguard replay --help")
		}
		paths = []string{"-"}
	}
	files, err := input.Find(paths, command.InOrStdin())
	if err != nil {
		return statusFailed, err
	}
	found, err := replayFiles(config, files, progressOn(stderr, files))
	if err != nil {
		return statusFailed, err
	}
	defer found.Close()

	err = f.write(command, found)
	for _, message := range slices.Concat(found.Notes, found.Problems) {
		tell(stderr, message)
	}
	if found.SessionCount == 0 && len(found.Problems) == 0 {
		for _, line := range found.Unjudged() {
			tell(stderr, line)
		}
	}
	return f.statusOf(found), err
}

func (f *replayFlags) check() error {
	switch {
	case f.format != "table" && f.format != "json":
		return fmt.Errorf("--format must be table or json, not %q", f.format)
	case f.top < 1:
		return fmt.Errorf("--top must be at least 1, not %d", f.top)
	case f.processor != "" && len(f.configs) == 0:
		return errors.New("--processor needs --config")
	case f.html == "":
		return nil
	}
	// A wrong path should show now, and not after a long replay.
	if err := os.MkdirAll(filepath.Dir(f.html), 0o755); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	// `--html *.jsonl` would otherwise write over the first file of traces.
	info, err := os.Stat(f.html)
	if err == nil && (info.IsDir() || info.Size() > 0 && !strings.EqualFold(filepath.Ext(f.html), ".html") && !isPage(f.html)) {
		return fmt.Errorf("--html: %s exists and is not an HTML file; name the page to write, such as report.html", f.html)
	}
	return nil
}

func isPage(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = fmt.Fscanf(file, "<!doctype html>")
	return err == nil
}

func replayFiles(config *guard.Config, files []*input.File, progress progress) (*report.Replay, error) {
	defer progress.Close()
	r, err := replay.New(config)
	if err != nil {
		return nil, err
	}
	hasGenAI := map[*input.File]bool{}
	for file, request := range input.Read(files, progress) {
		if r.Observe(request) {
			hasGenAI[file] = true
		}
	}
	found := &report.Replay{TraceURL: config.TraceURL}
	if found.Result, err = r.Finish(); err != nil {
		return nil, err
	}
	describeFiles(found, files, hasGenAI)
	return found, nil
}

func (f *replayFlags) write(command *cobra.Command, found *report.Replay) error {
	// The page comes first, since a reader such as head ends the process when it has had enough.
	if f.html != "" {
		file, err := os.Create(f.html)
		if err != nil {
			return fmt.Errorf("--html: %w", err)
		}
		if err := errors.Join(found.WriteHTML(file), file.Close()); err != nil {
			return fmt.Errorf("--html: %w", err)
		}
		defer tell(command.ErrOrStderr(), "wrote "+f.html)
	}
	// With nothing to judge, even empty tables would pass for an all-clear. The page says so instead, or an older one would stay.
	if found.SessionCount == 0 {
		return nil
	}
	if f.format == "json" {
		return found.WriteJSON(command.OutOrStdout())
	}
	width, _ := terminalWidth(command.OutOrStdout())
	return found.WriteText(command.OutOrStdout(), report.TextOptions{Width: width, Top: f.top})
}

func (f *replayFlags) statusOf(found *report.Replay) status {
	switch {
	case len(found.Problems) > 0:
		return statusUnreadable
	case found.SessionCount == 0:
		return statusNoGenAI
	case f.failOnTrip && found.TripCount > 0:
		return statusTripped
	default:
		return statusOK
	}
}

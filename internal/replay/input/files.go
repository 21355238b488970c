// Package input reads traces from files in the forms that people have them.
package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/otel-runguard/runguard/internal/replay/input/formats"
)

// maxProblems is how many of a file's problems are kept.
const maxProblems = 10

// traceFileName matches the names that promise traces, even in a folder of other things.
var traceFileName = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson|otlp|pb|binpb)(\.\w+)?$|\.(gz|zst|zstd|bz2)$`)

// File is one input, and what came of reading it.
type File struct {
	Name string
	// Size is the bytes on disk, or -1 for a pipe.
	Size     int64
	HasSpans bool
	// OtherSignals counts the requests with metrics, logs or profiles.
	OtherSignals int64
	// OtherOutput counts what a program printed between its spans.
	OtherOutput int64
	// Continues is set if it has a page of a list that has a next one, and Ends if it has a last page.
	Continues, Ends bool
	// Problems is the first of ProblemCount parts that could not be read.
	Problems     []Problem
	ProblemCount int64

	inFolder bool
	// console is set once the file has shown itself to be a program's output. Until then, strays counts the problems that may be its other output.
	console bool
	strays  int64
	open    func() (io.ReadCloser, error)
}

// Problem is a part of a file that could not be read.
type Problem struct {
	// Place is such as "line 7" or "message 3". It is empty if the problem is the whole file's.
	Place string
	Cause error
}

func (p Problem) Error() string {
	if p.Place == "" {
		return p.Cause.Error()
	}
	return p.Place + ": " + p.Cause.Error()
}

func (f *File) addProblem(place string, cause error) {
	if isStray(cause) {
		if f.console {
			f.OtherOutput++
			return
		}
		f.strays++
	}
	// The file's name is said anyway.
	if pathErr, ok := errors.AsType[*fs.PathError](cause); ok {
		cause = pathErr.Err
	}
	f.ProblemCount++
	if len(f.Problems) < maxProblems {
		f.Problems = append(f.Problems, Problem{place, cause})
	}
}

func isStray(cause error) bool {
	return errors.Is(cause, errNotJSON) || errors.Is(cause, formats.ErrUnknown)
}

// markConsole takes back the problems that were only the program's other output.
func (f *File) markConsole() {
	if !f.console {
		f.Problems = slices.DeleteFunc(f.Problems, func(p Problem) bool { return isStray(p.Cause) })
		f.console, f.OtherOutput, f.ProblemCount = true, f.strays, f.ProblemCount-f.strays
	}
}

// Foreign reports whether the file holds something, but nothing like traces.
func (f *File) Foreign() bool {
	if f.HasSpans {
		return false
	}
	if len(f.Problems) == 0 {
		return f.OtherSignals > 0
	}
	return isStray(f.Problems[0].Cause)
}

// Bystander reports whether the file is foreign, and was only read because it lay in a folder.
func (f *File) Bystander() bool {
	return f.inFolder && f.Foreign() && (f.ProblemCount == 0 || !traceFileName.MatchString(f.Name))
}

// Find returns the files that paths name. A folder stands for all files in and
// beneath it that are not hidden, and "-" for stdin.
func Find(paths []string, stdin io.Reader) ([]*File, error) {
	var files []*File
	seen := map[string]bool{}
	add := func(f *File) {
		if name := filepath.Clean(f.Name); !seen[name] {
			seen[name], files = true, append(files, f)
		}
	}
	for _, path := range paths {
		if path == "-" {
			add(&File{Name: "standard input", Size: -1, open: func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		}
		if !info.IsDir() {
			add(fileAt(path, info))
			continue
		}
		if err := walk(path, add); err != nil {
			return nil, err
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there are no files in %s", strings.Join(paths, ", "))
	}
	return files, nil
}

func walk(folder string, add func(*File)) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", folder, errors.Unwrap(err))
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if entry.IsDir() {
			if err := walk(path, add); err != nil {
				return err
			}
			continue
		}
		// Stat follows a link to a file.
		info, err := os.Stat(path)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
		}
		if info.Mode().IsRegular() {
			f := fileAt(path, info)
			f.inFolder = true
			add(f)
		}
	}
	return nil
}

func fileAt(path string, info fs.FileInfo) *File {
	f := &File{Name: path, Size: -1, open: func() (io.ReadCloser, error) { return os.Open(path) }}
	if info.Mode().IsRegular() {
		f.Size = info.Size()
	}
	return f
}

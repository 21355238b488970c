package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/otel-runguard/runguard/internal/replay/input"
)

// pipeWidth is the width of output that goes to no terminal.
const pipeWidth = 120

func terminalWidth(stream any) (width int, isTerminal bool) {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return pipeWidth, false
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width, true
	}
	return pipeWidth, true
}

// progress counts the bytes that are written to it.
type progress = io.WriteCloser

// progressOn draws a bar on a terminal, and nothing elsewhere.
func progressOn(stderr io.Writer, files []*input.File) progress {
	var total int64
	for _, f := range files {
		total += f.Size
		if f.Size < 0 {
			total = -1 // A spinner.
			break
		}
	}
	if _, isTerminal := terminalWidth(stderr); !isTerminal || total == 0 {
		return bar{}
	}
	return bar{progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(stderr), progressbar.OptionSetDescription("Replaying"), progressbar.OptionShowBytes(true),
		progressbar.OptionSetWidth(24), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)}
}

// bar never fails, which the library's does when a file grows while it is read.
type bar struct{ drawn *progressbar.ProgressBar }

func (b bar) Write(read []byte) (int, error) {
	if b.drawn != nil {
		_ = b.drawn.Add(len(read))
	}
	return len(read), nil
}

func (b bar) Close() error {
	if b.drawn != nil {
		_ = b.drawn.Finish()
	}
	return nil
}

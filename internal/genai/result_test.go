package genai

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAShortResultSays(t *testing.T) {
	for want, results := range map[Says][]string{
		SaysWait: {
			"running", "PENDING", "The job is still queued.", `{"status":"in_progress"}`, `{"status": "InProgress", "error": null}`,
			`{"progress": 0, "state": "running"}`, `{'done': False}`, "Not ready yet", "IN_QUEUE", "<status>not_ready</status>",
			"Wall time: 1.0 seconds\nProcess running with session ID 12\nOutput:\n", `{"completed": 3, "pending": 2}`,
		},
		SaysOK: {
			"", " \n", "ok", "OK.", "Done", "{}", "null", "None", "true", `{"ok": true}`, `{"status": "success", "error": null}`,
			`{"exit_code": 0, "output": ""}`, "(Bash completed with no output)", "Command executed successfully.", "Scrolled down by 500 pixels",
			`{"content": [{"type": "text", "text": "Clicked"}], "isError": false}`, "Message sent",
		},
		SaysSomething: {
			"Nothing found", "no results", "none", "[]", `{"result": []}`, "0", "false", "42", `{"success": false}`, `{"status": "error"}`, "Shipped",
			"Not running", "No jobs are pending", "0 queued", `{"running": 0, "queued": 0}`, "Finished running the tests", "Processing complete",
			"Sent to Ann, who is out of the office until Monday and asks you to call Bob", "完了しません", strings.Repeat("running ", 30),
		},
		SaysMisshapen: {"Error: missing required argument 'path'", "Error: the input does not match the schema"},
	} {
		for _, result := range results {
			assert.Equal(t, want, read(toolSpan("{}", result)).Tool.Says, "%q", result)
			assert.Equal(t, want, read(chatAfterResult(result)).Quoted[0].Says, "%q in a message", result)
		}
	}
}

func TestAnErrorNeverSaysToWait(t *testing.T) {
	for _, result := range []string{"Error: already running", "Error: the file is missing", "Error: invalid argument"} {
		assert.Equal(t, SaysSomething, read(toolSpan("{}", result)).Tool.Says, result)
	}
}

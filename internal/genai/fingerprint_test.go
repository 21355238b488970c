package genai

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNoiseDoesNotChangeAFingerprint(t *testing.T) {
	rows := strings.Repeat(`{"row":17,"total":20.5},`, 200)
	for _, pair := range [][2]string{
		{`{"ok":true,"message_id":"m_8322ea2aba47"}`, `{"ok":true,"message_id":"m_940538419062"}`},
		{`{"messageId": 41}`, `{"messageId": 1042}`},
		{`{\"receipt_id\": \"r-41\"}`, `{\"receipt_id\": \"r-42\"}`},
		{"sent as 0a1b2c3d-0000-4000-8000-0123456789ab.", "sent as deadbee7-1111-4111-9111-abcdefabcdef."},
		{"queued msg_HGn16KZh9oNCruxs", "queued msg_oIHazX6yQrB8hUw4"},
		{"Chunk ID: 4d1db7\nWall time: 0.0510 seconds", "Chunk ID: 723116\nWall time: 12.5 seconds"},
		{"3 passed in 0.52s", "3 passed in 11.07s"},
		{"done (980 ms)", "done (1.2 s)"},
		{`{"duration_ms":520,"pid":45629}`, `{"duration_ms":1590,"pid":713}`},
		{"at 2026-03-01T10:00:59Z: idle", "at 2026-03-02T11:30:00.25+00:00: idle"},
		{"ok\n<total_tokens>14970604 tokens left", "ok\n<total_tokens>996001 tokens left"},
		{"seen 1772359259.25", "seen 1772359301.5"},
		{`{"took":9,"hits":[` + rows + `],"elapsed":0.1}`, `{"took":112,"hits":[` + rows + `],"elapsed":10.25}`},
	} {
		assert.Equal(t, fingerprintOf(pair[0]), fingerprintOf(pair[1]), pair[0])
	}
}

func TestOtherNumbersChangeOnlyTheMaskedFingerprint(t *testing.T) {
	for _, pair := range [][2]string{
		{`{"percent":3}`, `{"percent":12.5}`},
		{"Step 9 of 200.", "Step 10 of 200."},
		{"copied 10485760 bytes", "copied 20971520 bytes"},
		{"wrote report2024.csv", "wrote report2025.csv"},
		{"valid: 3, paid: 4", "valid: 4, paid: 5"},
		{"due on 2026-03-01", "due on 2026-03-02"},
		{"5 steps left", "4 steps left"},
	} {
		a, b := fingerprintOf(pair[0]), fingerprintOf(pair[1])
		assert.NotEqual(t, a.Masked, b.Masked, pair[0])
		assert.Equal(t, a.Digitless, b.Digitless, pair[0])
	}
}

func TestWordsChangeAFingerprint(t *testing.T) {
	table := func(middle string) string {
		return strings.Repeat("row 1\n", 100) + middle + strings.Repeat("row 2\n", 100)
	}
	for _, pair := range [][2]string{
		{"job 7 is running", "job 7 is done"},
		{"the same start...[sha256:31a896fd25ede9c1]", "the same start...[sha256:ec1c128f9b4f1d83]"},
		{table("passed"), table("failed")},
	} {
		assert.NotEqual(t, fingerprintOf(pair[0]).Digitless, fingerprintOf(pair[1]).Digitless, pair[0])
	}
}

func TestACommandsExitStatusIsRead(t *testing.T) {
	for result, want := range map[string]struct{ failed, onlyStatus bool }{
		`{"exit_code":0,"output":""}`:                                           {},
		`{"exit_code":null}`:                                                    {},
		`{"jobs":[{"exit_code":1}]}`:                                            {},
		`{"exit_code":1,"output":"a.py: no such file"}`:                         {failed: true},
		fmt.Sprintf(`{"stdout":%q,"returncode": -9}`, strings.Repeat("x", 999)): {failed: true},
		`{"exitCode":1,"stdout":"","stderr":""}`:                                {true, true},
		"Error: Command failed with exit code 1":                                {true, true},
		"Error: 404":                                                            {failed: true},
	} {
		for _, tool := range []Tool{read(toolSpan("{}", result)).Tool, read(chatAfterResult(result)).Quoted[0]} {
			assert.Equal(t, want.failed, tool.Failed, result)
			assert.Equal(t, want.onlyStatus, tool.OnlyStatus, result)
		}
	}
	assert.True(t, read(failing(toolSpan("{}", "<returncode>1</returncode>\n<output>\n</output>"), "")).Tool.OnlyStatus)
}

func TestWordingIgnoresOnlyOrder(t *testing.T) {
	wording := func(query string) Mark { return read(toolSpan(attrs{"q": query}, "")).Tool.Wording }
	assert.Equal(t, wording("red|green|blue"), wording("blue|red|green"))
	assert.NotEqual(t, wording("red|green|blue"), wording("red|green"))
	assert.NotEqual(t, wording("page 1"), wording("page 2"))
}

func FuzzFingerprint(f *testing.F) {
	f.Add(`{"id":"m_12","t":"2026-03-01 10:00"} 0a1b2c3d-0000-4000-8000-0123456789ab 5 µs` + strings.Repeat("1 ", 70) + "[sha256:1]")
	f.Fuzz(func(t *testing.T, text string) {
		assert.NotZero(t, fingerprintOf(text).Masked)
	})
}

func TestAUUIDIsNoiseThoughItStartsWithLetters(t *testing.T) {
	usual := fingerprintOf("sent 1b4e28ba-2fa1-41d2-883f-0016d3cca427.")
	assert.Equal(t, usual, fingerprintOf("sent deadbeef-2fa1-41d2-883f-0016d3cca427."))
	assert.Equal(t, usual, fingerprintOf("sent deadbeef-cafe-41d2-883f-0016d3cca427."))
}

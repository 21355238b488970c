package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"

	st "github.com/otel-runguard/runguard/internal/spantest"
	"github.com/otel-runguard/runguard/internal/spend"
)

func TestEveryStoredFieldReachesTheEngineAndComesBack(t *testing.T) {
	session := st.Filled[sessionRecord]()
	for _, part := range append(session.Others, &session.Own) {
		part.Service, part.Since = "", 0
		part.Limits.At = 0
		part.Breaker.Reports[0].Blocks = false
	}
	assert.Equal(t, session, saveSession(loadSession(session)))
	assert.Equal(t, st.Filled[toolRecord](), saveTool(loadTool(st.Filled[toolRecord]())))
	assert.Equal(t, st.Filled[budgetRecord](), saveBudget(loadBudget(st.Filled[budgetRecord]())))
	day := st.Filled[dayRecord]()
	for _, part := range append(day.Others, &day.Own) {
		part.Recent.Sessions = st.Filled[spend.Sizes]()[:]
	}
	assert.Equal(t, day, saveDay(loadDay(day)))
	assert.Equal(t, st.Filled[book](), saveBook(loadBook(st.Filled[book]())))
	assert.Equal(t, st.Filled[tripRecord](), saveTrip(loadTrip(st.Filled[tripRecord]())))
}

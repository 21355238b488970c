package provider

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var apis = []*API{Chat, Responses, Messages, Gemini, Converse, Embeddings, GeminiEmbeddings}

func TestThePathsEndTellsTheAPI(t *testing.T) {
	for request, want := range map[string]Route{
		"POST /openai/deployments/d/chat/completions/": {API: Chat},
		"POST /messages":                         {API: Messages},
		"POST /v1/threads/t/messages":            {},
		"POST /v1/completions":                   {},
		"POST /v1/messages/batches":              {},
		"POST /v1/messages/count_tokens":         {Free: true},
		"GET /v1/chat/completions":               {Free: true},
		"GET /v1/responses/resp_1":               {API: Responses, Fetches: "resp_1"},
		"POST /v1/responses/resp_1/cancel":       {API: Responses, Fetches: "resp_1"},
		"POST /v1/responses/compact":             {API: Responses, Auxiliary: true},
		"POST /model/arn%3Aa%2Fb/converse":       {API: Converse, Model: "arn:a/b"},
		"POST /models/g%3AstreamGenerateContent": {API: Gemini, Model: "g", Stream: true},
		"POST /models/g:batchEmbedContents":      {API: GeminiEmbeddings, Model: "g", Auxiliary: true},
		"POST /models/g:countTokens":             {Free: true},
		"POST /v1/moderations":                   {Free: true},
		"POST /upload/v1beta/files":              {Free: true},
		"POST /v1/uploads/u/parts":               {Free: true},
		"POST /v1/batches/b/cancel":              {Free: true},
		"POST /v1/vector_stores/v/files":         {Free: true},
		"POST ":                                  {},
	} {
		method, path, _ := strings.Cut(request, " ")
		got := RouteOf(method, path)
		assert.Equal(t, want, got, request)
	}
}

func read(t *testing.T, api *API, body string) *Request {
	request, understood := ReadRequest(Route{API: api}, body)
	require.True(t, understood, body)
	return request
}

const (
	question = `{"role":"user","content":"Why?"}`
	toolUse  = `{"role":"assistant","content":[{"type":"thinking","thinking":"Hm."},{"type":"tool_use","id":"1","name":"see","input":{}}]}`
)

func TestWhatAnAgentChangesInOldMessagesLeavesTheHistoryTheSame(t *testing.T) {
	result := func(text string) string {
		return `{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"` + text + `"}]}`
	}
	marked := `{"content":[{"type":"text","text":"<system-reminder>1"},{"type":"text","text":"Why?","cache_control":{}}],"role":"user"}`
	first := read(t, Messages, `{"system":"It is 9:00.","messages":[`+marked+`,`+toolUse+`,`+result("long")+`,{"role":"assistant","content":"{"}]}`)
	next := read(t, Messages, `{"system":"It is 9:01.","messages":[`+question+`,`+toolUse+`,`+result("pruned")+`,{"role":"assistant","content":"{}"},`+question+`]}`)
	assert.Equal(t, first.History.Whole, next.History.BeforeReply)
	assert.Equal(t, first.History.Opening, next.History.Opening)
	assert.NotEqual(t, first.History.Whole, next.History.Whole)
	assert.Equal(t, "see", first.History.Reply[0].Name(), "a reply that has only been begun hides no result")
	assert.False(t, first.AddNote("a note"), "and stays last")
}

func TestFilesAreComparedButAddNothingToTheSize(t *testing.T) {
	for api, frame := range map[*API]string{
		Chat:      `{"messages":[{"role":"user","content":[{"type":"text","text":"See."},{"type":"image_url","image_url":{"url":"DATA"}}]}]}`,
		Responses: `{"input":[{"type":"function_call_output","call_id":"1","output":[{"type":"input_text","text":"See."},{"type":"input_image","image_url":"DATA"}]}]}`,
		Messages:  `{"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"See."},{"type":"image","source":{"data":"DATA"}}]}]}]}`,
		Gemini:    `{"contents":[{"parts":[{"text":"See."},{"inlineData":{"data":"DATA"}}]}]}`,
		Converse:  `{"messages":[{"role":"user","content":[{"text":"See."},{"image":{"source":{"bytes":"DATA"}}}]}]}`,
	} {
		var texts []string
		for _, data := range []string{"QUJD", "REVG"} {
			h := read(t, api, strings.Replace(frame, "DATA", strings.Repeat(data, 10_000), 1)).History
			assert.Equal(t, len(`"See."`), h.Bytes, frame)
			texts = append(texts, h.News[len(h.News)-1].Text())
		}
		assert.NotEqual(t, texts[0], texts[1], frame)
	}
}

func TestAScreenshotThatAnswersACallAddsNothingToTheSize(t *testing.T) {
	var texts []string
	for _, data := range []string{"QUJD", "REVG"} {
		screenshot := `{"type":"computer_screenshot","image_url":"data:image/png;base64,` + strings.Repeat(data, 10_000) + `"}`
		h := read(t, Responses, `{"input":[{"type":"computer_call_output","call_id":"1","output":`+screenshot+`}]}`).History
		assert.Zero(t, h.Bytes)
		texts = append(texts, h.News[0].Text())
	}
	assert.NotEqual(t, texts[0], texts[1])
}

func TestAStoredPromptsFileAddsNothingToTheSize(t *testing.T) {
	h := read(t, Responses, `{"prompt":{"id":"p","variables":{"ask":"See.","book":{"type":"input_file","file_data":"QUJD"}}}}`).History
	assert.Equal(t, len(`"p""See."`), h.Bytes)
}

// Python's json escapes all but ASCII, and Go's the marks of HTML.
func TestATextHasOneSizeHoweverItsLettersAreWritten(t *testing.T) {
	for text, escaped := range map[string]string{
		"<b>": `\u003cb\u003E`, "да é": `\u0434\u0430 \u00e9`, "中文": `\u4e2d\u6587`, "😀": `\ud83d\ude00`,
	} {
		size := func(text string) int {
			return read(t, Chat, `{"messages":[{"role":"user","content":"`+text+`"}],"tools":[{"description":"`+text+`"}]}`).History.Bytes
		}
		assert.Equal(t, size(text), size(escaped), text)
	}
	assert.Equal(t, len(`"\\u0434"`), read(t, Responses, `{"input":"\\u0434"}`).History.Bytes, "an escape that the model reads")
}

func TestANoteGoesWhereEachAPITakesIt(t *testing.T) {
	for _, c := range []struct {
		api        *API
		body, want string
	}{
		{Chat, `{"messages": [` + question + ` ] }`, `{"messages": [` + question + ` ,{"role":"user","content":"\"Stop\""}] }`},
		{Responses, `{"input":"Why?"}`, `{"input":"Why?","instructions":"\"Stop\""}`},
		{Responses, `{"instructions":"Help.","input":"Why?","conversation":"c"}`, `{"instructions":"Help.\n\n\"Stop\"","input":"Why?","conversation":"c"}`},
		{Converse, `{"messages":[{"role":"user","content":[{"text":"Why?"}]}]}`, `{"messages":[{"role":"user","content":[{"text":"Why?"},{"text":"\"Stop\""}]}]}`},
	} {
		request := read(t, c.api, c.body)
		require.True(t, request.AddNote(`"Stop"`))
		assert.Equal(t, c.want, strings.Join(request.Body(), ""))
	}
}

func TestParallelCallsInAStreamAreKeptApart(t *testing.T) {
	var reply Reply
	for _, piece := range []string{
		`{"index":0,"id":"a","function":{"name":"x","arguments":"{\"n\":"}}`, `{"index":1,"id":"b","function":{"name":"y","arguments":"{}"}}`,
		`{"index":0,"function":{"arguments":"1}"}}`, `{"index":0,"id":"c","function":{"name":"z","arguments":"[]"}}`,
	} {
		assert.False(t, Chat.ReadEvent(&reply, `{"choices":[{"delta":{"tool_calls":[`+piece+`]}}],"usage":{}}`))
	}
	var got []string
	for _, call := range reply.Calls {
		got = append(got, call.ID+call.Name+call.Arguments.String())
	}
	assert.Equal(t, []string{`ax{"n":1}`, "by{}", "cz[]"}, got)
}

func TestSearchesAreCountedOnce(t *testing.T) {
	const items = `{"type":"web_search_call","action":{"type":"search"}},{"type":"web_search_call","action":{"type":"open_page"}},{"type":"file_search_call"}`
	var streamed, gemini Reply
	Responses.ReadEvent(&streamed, `{"type":"response.output_item.done","item":{"type":"web_search_call"}}`)
	Responses.ReadEvent(&streamed, `{"type":"response.completed","response":{"output":[`+items+`]}}`)
	assert.Equal(t, []int{1, 1}, []int{streamed.WebSearches, streamed.FileSearches})

	const grounded = `{"candidates":[{"content":{"role":"model","parts":[{"text":"A"}]},"groundingMetadata":{"webSearchQueries":["a","b"]}}]}`
	Gemini.ReadReply(&gemini, " ["+grounded+",\n"+grounded+"]")
	assert.Equal(t, 2, gemini.WebSearches)
	assert.Equal(t, "AA", gemini.Text.String())
}

func TestAnErrorInAStreamIsAFailure(t *testing.T) {
	for api, event := range map[*API]string{
		Chat: `{"error":{"message":"x"}}`, Responses: `{"type":"response.failed","response":{"status":"failed"}}`,
		Messages: `{"type":"error","error":{}}`, Gemini: `{"error":{}}`, Converse: `{"message":"x"}`,
	} {
		var reply Reply
		assert.False(t, api.ReadEvent(&reply, event))
		assert.True(t, reply.Failed, event)
	}
}

func TestALongTextIsTheSameHoweverItCameAndUnlikeAnother(t *testing.T) {
	long := strings.Repeat("é", KeptBytes)
	var pieces Text
	for _, letter := range long {
		pieces.Add(string(letter))
	}
	assert.Equal(t, Shorten(long, KeptBytes), pieces.String())
	assert.NotEqual(t, Shorten(long+".", KeptBytes), pieces.String())
	assert.Less(t, len(pieces.String()), KeptBytes+30)
}

func FuzzProviders(f *testing.F) {
	f.Add(`{"stream":true,"stream_options":{"a":1},"messages":[` + question + `,` + toolUse + `,` + question + `]}`)
	f.Add(`{"input":[` + question + `],"instructions":null,"previous_response_id":"r"}`)
	f.Add(`{"contents":[{"parts":[{"functionResponse":{"response":{"output":"a"}}}]}]}`)
	f.Add(`{"messages":[` + question + `],"messages":[],"stream":true}`)
	f.Add(`{"messages":[` + question + `,{"role":"user","content":[]}]}`)
	f.Add(`{"stream":true,"messages":[` + question + `}`)
	f.Add("data: {\"type\":\"message_delta\",\"usage\":{}}\r\n\r\n")
	f.Add("\x00\x00\x00\x12\x00\x00\x00\x00....{}....")
	f.Fuzz(func(t *testing.T, text string) {
		for _, api := range apis {
			var reply Reply
			api.ReadReply(&reply, text)
			for _, framing := range []Framing{serverSentEvent, amazonEvent} {
				size, data := framing(text, 0)
				require.LessOrEqual(t, size, len(text))
				api.ReadEvent(&reply, data)
			}
			request, understood := ReadRequest(Route{API: api}, text)
			if !understood {
				continue
			}
			request.AddNote("note")
			request.AskForUsage()
			body := strings.Join(request.Body(), "")
			require.True(t, !json.Valid([]byte(text)) || json.Valid([]byte(body)), body)
		}
	})
}

func BenchmarkReadRequest(b *testing.B) {
	for name, result := range map[string]string{
		"prose":    strings.Repeat(strings.Repeat("A gift card is refunded within a month. ", 7)+`It says \"no\".\n`, 7),
		"code":     strings.Repeat(`\tif err := store.Put(ctx, \"name\", value); err != nil {\n\t\treturn err\n\t}\n`, 25),
		"json":     strings.Repeat(`{\"sku\": \"a\", \"name\": \"Mug\", \"tags\": [\"red\", \"sale\"], \"price\": 7.5}, `, 25),
		"japanese": strings.Repeat(`\u8fd4\u91d1\u306f\u4e09\u5341\u65e5\u4ee5\u5185\u3002\n`, 36),
	} {
		step := `,` + toolUse + `,{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"` + result + `"}]}`
		body := `{"messages":[` + question + strings.Repeat(step, 180) + `]}`
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				ReadRequest(Route{API: Messages}, body)
			}
		})
	}
}

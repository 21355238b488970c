// A hand-written loop on openai-go. It knows nothing of RunGuard: OPENAI_BASE_URL points at the proxy.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/openai/openai-go/v3"
)

func answer(ctx context.Context) error {
	client := openai.NewClient()
	search := openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
		Name:       "search",
		Parameters: openai.FunctionParameters{"type": "object", "properties": map[string]any{"query": map[string]string{"type": "string"}}},
	})
	request := openai.ChatCompletionNewParams{
		Model:    "gpt-4o",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Can a gift card be refunded?")},
		Tools:    []openai.ChatCompletionToolUnionParam{search},
	}
	for {
		completion, err := client.Chat.Completions.New(ctx, request)
		if err != nil {
			return err
		}
		reply := completion.Choices[0].Message
		if len(reply.ToolCalls) == 0 {
			return nil
		}
		request.Messages = append(request.Messages, reply.ToParam())
		for _, call := range reply.ToolCalls {
			var arguments struct{ Query string }
			if err := json.Unmarshal([]byte(call.Function.Arguments), &arguments); err != nil {
				return err
			}
			request.Messages = append(request.Messages, openai.ToolMessage(fmt.Sprintf("No pages match %q.", arguments.Query), call.ID))
		}
	}
}

func main() {
	err := answer(context.Background())
	refusal, _ := errors.AsType[*openai.Error](err)
	switch {
	case err == nil:
		fmt.Println("finished")
	case refusal != nil && refusal.Code == "runguard_breaker_open":
		fmt.Println("stopped")
	default:
		log.Fatal(err)
	}
}

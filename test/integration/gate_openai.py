"""Makes one chat call with the openai client's default retries, and prints how it ended as JSON.

Arguments: the base URL, the prompt's length, and headers as NAME=VALUE.
"""

import json
import sys

import openai

base_url, length, *pairs = sys.argv[1:]
client = openai.OpenAI(base_url=base_url, api_key="test-key", http_client=openai.DefaultHttpxClient(trust_env=False))
try:
    completion = client.chat.completions.create(
        model="gpt-4o",
        messages=[{"role": "user", "content": "x" * int(length)}],
        extra_headers=dict(pair.split("=", 1) for pair in pairs),
    )
    print(json.dumps({"reply": completion.choices[0].message.content}))
except openai.APIStatusError as error:
    print(json.dumps({"error": type(error).__name__, "code": error.code, "message": error.message}))

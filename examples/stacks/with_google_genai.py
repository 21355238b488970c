"""google-genai's own tool loop. It knows nothing of RunGuard: GOOGLE_GEMINI_BASE_URL points at the proxy."""

from google import genai
from google.genai import errors, types

from examples.stacks.task import MAX_STEPS, QUESTION, search

if __name__ == "__main__":
    calling = types.AutomaticFunctionCallingConfig(maximum_remote_calls=MAX_STEPS)
    config = types.GenerateContentConfig(tools=[search], automatic_function_calling=calling)
    try:
        with genai.Client() as client:
            client.chats.create(model="gemini-3.1-pro-preview", config=config).send_message(QUESTION)
        print("finished")
    except errors.ClientError as error:
        if error.status != "PERMISSION_DENIED":
            raise
        print("stopped")

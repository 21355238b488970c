// Gathers a streamed reply as it passes.

import type { Reply, StreamPart } from "./messages.js";

interface Link {
  part: StreamPart;
  rest: Promise<Link | undefined>;
}

/**
 * Passes the stream on, and waits for `ended` once, when it finishes, fails or is cancelled.
 *
 * It reads ahead, since the provider bills a reply that the app has stopped reading, and the call must still end.
 * The provider's own chunks pass only if `showsRaw`.
 */
export function gather(
  stream: ReadableStream<StreamPart>,
  showsRaw: boolean,
  ended: (reply: Reply) => Promise<void>,
): ReadableStream<StreamPart> {
  const reader = stream.getReader();
  const reply: Reply = { content: [] };
  let ending: Promise<void> | undefined;
  const end = (): Promise<void> => {
    ending ??= ended(reply);
    return ending;
  };
  const next = async (): Promise<StreamPart | undefined> => {
    for (;;) {
      const { value } = await reader.read();
      if (value) {
        add(reply, value);
      }
      if (showsRaw || value?.type !== "raw") {
        return value;
      }
    }
  };
  const readLink = async (): Promise<Link | undefined> => {
    const part = await next().catch(async (error: unknown) => {
      reply.error = error;
      await end();
      throw error;
    });
    if (!part || part.type === "finish") {
      await end();
    }
    return part && { part, rest: readAhead() };
  };
  const readAhead = (): Promise<Link | undefined> => {
    const link = readLink();
    // The app gets an error when it has read up to it, if it ever does.
    link.catch(() => {});
    return link;
  };
  let unread = readAhead();
  return new ReadableStream({
    async pull(controller) {
      const link = await unread;
      if (link) {
        unread = link.rest;
        controller.enqueue(link.part);
      } else {
        controller.close();
      }
    },
    async cancel(reason) {
      await Promise.all([end(), reader.cancel(reason)]);
    },
  });
}

function add(reply: Reply, part: StreamPart): void {
  switch (part.type) {
    case "text-delta": {
      const last = reply.content.at(-1);
      if (last?.type === "text") {
        last.text += part.delta;
      } else {
        reply.content.push({ type: "text", text: part.delta });
      }
      break;
    }
    case "tool-call":
      reply.content.push(part);
      break;
    case "response-metadata":
      reply.response = { ...reply.response, ...part };
      break;
    case "raw": {
      // Responses puts the whole reply in its last event, and Chat Completions the usage in its last chunk.
      const chunk = Object(part.rawValue);
      const body = chunk.response ?? chunk;
      if (body.usage) {
        reply.response = { ...reply.response, body };
      }
      break;
    }
    case "finish":
      reply.usage = part.usage;
      reply.finishReason = part.finishReason;
      reply.providerMetadata = part.providerMetadata;
      break;
    case "error":
      reply.error = part.error;
      break;
  }
}

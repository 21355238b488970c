// What the gate is told of a call that is about to be made. It estimates the cost, and holds that until the call ends.

import { randomBytes } from "node:crypto";
import { type AnyModel, server } from "./billing.js";

/** Any span with this attribute ends the hold. */
export const callAttribute = "runguard.call.id";

/** The gate's parameters. */
export interface Plan {
  call: string;
  provider: string;
  model: string;
  server_address: unknown;
  server_port: unknown;
  input_bytes: number;
  max_output_tokens: number | undefined;
}

export function planOf(model: AnyModel, input: unknown, maxOutputTokens?: number): Plan {
  const { "server.address": address, "server.port": port } = server(model);
  return {
    call: randomBytes(12).toString("hex"),
    provider: model.provider,
    model: model.modelId,
    server_address: address,
    server_port: port,
    input_bytes: textBytes(input),
    max_output_tokens: maxOutputTokens,
  };
}

const textKeys = new Set(["content", "text"]);
/** How a file or a signature starts. */
export const encoded = /^(data:[^,\s]*,|[\w+/=-]{256})/;
const bytesPerNumber = 4;

/** The size of what a model reads as text, without images, files and signatures. A value may refer to itself. */
export function textBytes(value: unknown, isText = true, above: object[] = []): number {
  if (typeof value === "string") {
    return isText || !encoded.test(value) ? Buffer.byteLength(value) : 0;
  }
  if (typeof value !== "object" || !value || ArrayBuffer.isView(value) || above.includes(value)) {
    return typeof value === "number" ? bytesPerNumber : 0;
  }
  above.push(value);
  let sum = 0;
  if (Array.isArray(value)) {
    for (const item of value) {
      sum += textBytes(item, isText, above);
    }
  } else {
    for (const key in value) {
      sum += textBytes(value[key as keyof object], textKeys.has(key), above);
    }
  }
  above.pop();
  return sum;
}

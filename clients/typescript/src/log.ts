const said = new Set<string>();

export function warn(message: string): void {
  console.warn(`RunGuard: ${message}`);
}

export function shout(message: string): void {
  console.error(`RunGuard: ${message}`);
}

/** The message must be one of a few, since each is remembered. */
export function warnOnce(message: string): void {
  if (!said.has(message)) {
    said.add(message);
    warn(message);
  }
}

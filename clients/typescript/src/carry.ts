// A generator or a stream runs when it is read, which is often after the `session` that made it has returned.

type Inside = <Result>(work: () => Result) => Result;

/** Returns the result, or one like it that does its later work by way of `inside`. */
export function carried<Result>(result: Result, inside: Inside): Result {
  if (Object.prototype.toString.call(result) === "[object AsyncGenerator]") {
    const generator = result as AsyncGenerator;
    for (const method of ["next", "return", "throw"] as const) {
      const resume = generator[method].bind(generator);
      generator[method] = (value?: unknown) => inside(() => resume(value));
    }
  }
  // A subclass, or a reply that was fetched, has more to it than a copy would keep.
  if (
    result instanceof Response &&
    result.constructor === Response &&
    result.type === "default" &&
    isUnread(result.body)
  ) {
    return new Response(readInside(result.body, inside), result) as Result;
  }
  if (result instanceof ReadableStream && result.constructor === ReadableStream && isUnread(result)) {
    return readInside(result, inside) as Result;
  }
  return result;
}

function isUnread(stream: ReadableStream | null): stream is ReadableStream {
  return stream !== null && !stream.locked;
}

function readInside(stream: ReadableStream, inside: Inside): ReadableStream {
  const reader = stream.getReader();
  return new ReadableStream(
    {
      async pull(controller) {
        const { done, value } = await inside(() => reader.read());
        if (done) {
          controller.close();
        } else {
          controller.enqueue(value);
        }
      },
      cancel: (reason) => inside(() => reader.cancel(reason)),
    },
    { highWaterMark: 0 },
  );
}

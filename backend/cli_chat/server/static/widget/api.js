// The requests to the server that this script came from.

export const SERVER_URL = new URL(".", document.currentScript.src);

class HttpError extends Error {
  constructor(response) {
    super(`HTTP ${response.status}`);
    this.status = response.status;
    this.retryAfter = Number(response.headers.get("Retry-After")) || 0;
  }
}

async function request(method, path, { body, headers, signal } = {}) {
  const response = await fetch(new URL(`api/${path}`, SERVER_URL), {
    method,
    signal,
    headers: { ...(body && { "Content-Type": "application/json" }), ...headers },
    body: body && JSON.stringify(body),
    credentials: "omit",
  });
  if (!response.ok) throw new HttpError(response);
  return response;
}

const json = async (...parts) => (await request(...parts)).json();

/** Yields the name and the data of each server-sent event. EventSource cannot POST. */
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const frames = (rest + chunk.value).split(/\r?\n\r?\n/);
    rest = frames.pop();
    for (const frame of frames) {
      const lines = frame.split(/\r?\n/);
      const field = (name) =>
        lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length));
      const data = field("data:").join("\n");
      if (data) yield [field("event:")[0]?.trim(), JSON.parse(data)];
    }
  }
}

export const api = {
  site: () => json("GET", "site"),
  start: async (signal) => (await json("POST", "conversations", { signal })).id,
  turns: async (token) => (await json("GET", `conversations/${token}`)).turns,
  stop: (token, key) => request("POST", `conversations/${token}/stop`, { body: { key } }),

  /** Rates a turn `up` or `down`, or takes its rating back if the value is null. */
  rate(token, number, value) {
    const path = `conversations/${token}/turns/${number}/rating`;
    return value ? request("PUT", path, { body: { value } }) : request("DELETE", path);
  },

  /** Sends a message, gives each piece of the reply to `onPiece`, and returns the turn. */
  async send(token, { key, body }, signal, onPiece) {
    const headers = { Accept: "text/event-stream", "Idempotency-Key": key };
    const path = `conversations/${token}/messages`;
    const response = await request("POST", path, { body, headers, signal });
    for await (const [name, data] of events(response)) {
      if (name === "text") onPiece(data);
      if (name === "turn") return data;
      if (name === "error") break;
    }
    throw new Error("The reply broke off.");
  },
};

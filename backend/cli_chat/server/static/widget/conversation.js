// A visitor's conversation: its turns, and the messages that have no turn yet. It knows no DOM.

import { api } from "./api.js";
import { Store } from "./store.js";

const TIMEOUT_MS = 3 * 60 * 1000;
const LEAVING_MS = 3000;

// crypto.randomUUID is missing on a page without HTTPS.
const randomKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** True if a turn is the answer to a message, which can be stored though its reply was lost. */
const answers = (turn, message) => turn.number > message.after && turn.query === message.text;

export class Conversation {
  token = null;
  turns = [];
  /** The reply that is coming: its message's `key`, and the `response` and `sources` so far. */
  reply = null;
  /** What to tell the visitor at the top: `expired` or `restarted`. */
  notice = null;
  /** Why the stored turns could not be read. */
  loadError = null;
  /** True until the stored turns are read, and again once another tab adds one. */
  isStale = true;

  /** What the site's tabs share: the `token`, the `ratings` and the `last` turn's number. */
  #shared = new Store("localStorage");
  #tab = new Store("sessionStorage");
  /**
   * Each message has its idempotency `key`, its `body` and `text`, the `token` of its conversation,
   * the turn that it comes `after`, and a `state`: waiting, stopped, failed or too_fast.
   */
  #outbox = [];
  #sending = null;
  #beforeRestart = null;
  #leftAt = 0;
  #on;

  /** `on` has the callbacks `changed`, `answered`, `failed` and `tooLong`. */
  constructor(on) {
    this.#on = on;
  }

  /** This conversation's messages that have no turn. Those of another are never shown or sent. */
  get unanswered() {
    return this.#outbox.filter(({ token }) => !token || token === this.token);
  }

  get waiting() {
    return this.unanswered.filter(({ state }) => state === "waiting");
  }

  // ---- Following other pages and tabs

  /** Takes up what the last page left. Only a message that was still on its way is sent again. */
  resume() {
    this.#outbox = this.#tab.read().outbox ?? [];
    this.#switchTo(this.#shared.read().token ?? null);
    for (const message of this.waiting) if (message.token !== this.token) message.state = "failed";
  }

  /** Notes what another tab has stored. */
  followOtherTab() {
    const { token = null, last = 0 } = this.#shared.read();
    if (token !== this.token) this.#switchTo(token);
    else if (last > this.#lastNumber) this.isStale = true;
    this.#on.changed();
  }

  /** Reads the stored turns, and sends what is waiting. */
  async load() {
    const { token } = this;
    this.isStale = false;
    const [read] = await Promise.allSettled([token ? api.turns(token) : []]);
    if (token !== this.token) return;
    const isGone = read.reason?.status === 404;
    this.loadError = isGone ? null : read.reason;
    if (isGone && !this.#sending) {
      for (const message of this.waiting) message.state = "failed";
      this.#forgetToken();
    }
    // A waiting message gets its turn by being sent again.
    const isAwaited = (turn) => this.waiting.some((message) => answers(turn, message));
    for (const turn of read.value ?? []) if (!isAwaited(turn)) this.#add(turn);
    this.#update();
  }

  // ---- What the visitor does

  send(body, text) {
    const message = { key: randomKey(), body, text };
    this.#beforeRestart = null;
    if (this.notice === "restarted") this.notice = null;
    this.#enqueue(message);
  }

  retry(message) {
    this.#remove(message);
    // The server would stop a stopped message's key again. Any other keeps it, to be stored once.
    this.#enqueue({ ...message, key: message.state === "stopped" ? randomKey() : message.key });
  }

  async stop() {
    const [message] = this.waiting;
    if (!message) return;
    this.#dropRequest();
    message.state = "stopped";
    this.#update();
    this.#on.failed(message);
    if (!message.token) return;
    await Promise.allSettled([api.stop(message.token, message.key)]);
    this.load(); // the answer may have been stored just before
  }

  restart() {
    if (!this.token && !this.unanswered.length) return;
    const { ratings = {} } = this.#shared.read();
    this.#beforeRestart = { token: this.token, ratings, outbox: this.#outbox };
    this.#outbox = [];
    this.#setToken(null);
    this.notice = "restarted";
    this.#update();
  }

  undoRestart() {
    const { token, ratings, outbox } = this.#beforeRestart;
    this.#outbox = outbox;
    this.#setToken(token, ratings);
    this.load();
  }

  rating(number) {
    return this.#shared.read().ratings?.[number] ?? null;
  }

  /** Rates a turn, or takes its rating back if the value is null. Throws if that fails. */
  async rate(number, value) {
    const { token } = this;
    await api.rate(token, number, value);
    if (token !== this.token) return;
    this.#shared.update({ ratings: { ...this.#shared.read().ratings, [number]: value } });
    this.#on.changed();
  }

  // ---- Sending

  #enqueue(message) {
    const place = { token: this.token, after: this.#lastNumber, queuedAt: Date.now() };
    this.#outbox.push({ ...message, ...place, state: "waiting" });
    this.#update();
  }

  /** Saves the state, shows it, and sends the next waiting message unless one is on its way. */
  #update() {
    const [next] = this.waiting;
    if (next && !this.#sending) this.#deliver(next);
    // Firefox fails a request as its page is left. The next page should take that message up.
    const isLeaving = Date.now() - this.#leftAt < LEAVING_MS;
    if (!isLeaving) this.#tab.update({ outbox: this.unanswered });
    this.#on.changed();
  }

  async #deliver(message) {
    const controller = (this.#sending = new AbortController());
    const isFirst = !this.token;
    const onLeave = () => (this.#leftAt = Date.now());
    addEventListener("beforeunload", onLeave);
    // A connection can die with no error, as when a phone changes networks.
    const watchdog = setTimeout(() => controller.abort(), TIMEOUT_MS);
    const [sent] = await Promise.allSettled([this.#request(message, controller.signal)]);
    clearTimeout(watchdog);
    removeEventListener("beforeunload", onLeave);
    if (this.#sending !== controller) return;
    this.#dropRequest();
    if (sent.value) this.#finish(message, sent.value);
    else this.#fail(message, sent.reason, isFirst);
  }

  async #request(message, signal) {
    const reply = (this.reply = { key: message.key, response: "", sources: [] });
    if (!this.token) {
      // Only now, so that a visitor who only looks leaves nothing on the server.
      this.token = await api.start(signal);
      this.#shared.update({ token: this.token, ratings: {}, last: 0 });
    }
    for (const each of this.unanswered) each.token = this.token;
    this.#tab.update({ outbox: this.unanswered });
    return api.send(this.token, message, signal, ({ text, sources = [] }) => {
      reply.response += text;
      reply.sources.push(...sources);
      this.#on.changed();
    });
  }

  #finish(message, turn) {
    const hasGap = turn.number > this.#lastNumber + 1; // maybe another tab's turns
    this.#leftAt = 0;
    this.#remove(message);
    this.#add({ ...turn, key: message.key });
    for (const each of this.waiting) each.after = this.#lastNumber;
    this.#shared.update({ last: this.#lastNumber });
    this.#update();
    this.#on.answered(message);
    if (hasGap) this.load();
  }

  #fail(message, error, isFirst) {
    if (error.status === 404 && !isFirst) {
      // The conversation has expired or was erased. The message begins a new one.
      this.#forgetToken();
      this.notice = "expired";
    } else if (error.status === 413) {
      this.#remove(message);
      this.#on.tooLong(message);
    } else {
      message.state = error.status === 429 ? "too_fast" : "failed";
      message.retryAt = Date.now() + (error.retryAfter ?? 0) * 1000;
      this.#on.failed(message);
    }
    this.#update();
  }

  // ---- State

  get #lastNumber() {
    return this.turns.at(-1)?.number ?? 0;
  }

  #add(turn) {
    if (this.turns.some(({ number }) => number === turn.number)) return;
    this.turns = [...this.turns, turn].sort((one, other) => one.number - other.number);
    for (const message of this.unanswered) {
      if (message.state !== "waiting" && answers(turn, message)) this.#remove(message);
    }
  }

  #remove(message) {
    this.#outbox = this.#outbox.filter((each) => each !== message);
  }

  #dropRequest() {
    this.#sending?.abort();
    this.#sending = this.reply = null;
  }

  /** Leaves a conversation that the server no longer has, and keeps its unanswered messages. */
  #forgetToken() {
    for (const message of this.unanswered) Object.assign(message, { token: null, after: 0 });
    this.#setToken(null);
  }

  #setToken(token, ratings = {}) {
    this.#shared.update({ token, ratings, last: 0 });
    this.#switchTo(token);
    this.isStale = false;
  }

  #switchTo(token) {
    this.#dropRequest();
    Object.assign(this, { token, turns: [], notice: null, loadError: null, isStale: true });
    for (const message of this.waiting) {
      if (Date.now() - message.queuedAt > TIMEOUT_MS) message.state = "failed";
    }
  }
}

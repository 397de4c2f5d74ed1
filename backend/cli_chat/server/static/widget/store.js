// What the browser remembers.

import { SERVER_URL } from "./api.js";

const REMEMBER_MS = 24 * 60 * 60 * 1000;

/** One record in the browser's storage, or in memory where that is blocked or full. */
export class Store {
  #key = `cli-chat:${SERVER_URL}`;
  #area;
  #record = {};

  constructor(area) {
    this.#area = area;
  }

  read() {
    try {
      this.#record = JSON.parse(window[this.#area].getItem(this.#key)) ?? {};
    } catch {
      this.#area = null;
    }
    const { version, saved } = this.#record;
    if (Date.now() - saved >= REMEMBER_MS) {
      // On a shared computer, an old token would still open the conversation.
      this.#record = {};
      window[this.#area]?.removeItem(this.#key);
    }
    return version === 1 ? this.#record : {};
  }

  update(changes) {
    this.#record = { ...this.read(), ...changes, version: 1, saved: Date.now() };
    try {
      window[this.#area].setItem(this.#key, JSON.stringify(this.#record));
    } catch {
      this.#area = null;
    }
  }
}

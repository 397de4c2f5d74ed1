// The bubble in the page's corner, and the window that it opens: header, log and field.

import { palette } from "./colour.js";
import { Conversation } from "./conversation.js";
import { h, icon, iconButton } from "./dom.js";
import { Log } from "./log.js";
import { Store } from "./store.js";
import STYLES from "./styles.css" with { type: "text" };

export const TAG = "cli-chat-widget";
const PHONE = "(max-width: 520px), (max-height: 460px)";

export class Panel {
  /** This tab's own: whether the chat is `open`, and the `draft`. */
  tab = new Store("sessionStorage");
  phone = matchMedia(PHONE);
  frame = null;

  constructor(site) {
    this.site = site;
    this.labels = site.labels;
    this.conversation = new Conversation({
      changed: () => (this.frame ??= requestAnimationFrame(() => this.render())),
      answered: (message) => {
        this.render();
        this.announce(this.log.revealReply(message));
      },
      failed: ({ state }) => this.announce(this.labels[state]),
      tooLong: ({ text }) => {
        this.setDraft(this.input.value || text);
        this.warning.textContent = this.labels.too_long;
        this.announce(this.labels.too_long);
      },
    });
    this.log = new Log(site, this.conversation, this);
    this.build();
    this.listen();
    this.resume();
  }

  build() {
    const { labels, site } = this;
    this.launcher = iconButton("chat", labels.open, {
      class: "launcher",
      "aria-haspopup": "dialog",
      onclick: () => this.open(),
    });
    const header = h(
      "div",
      { class: "header" },
      h("span", { class: "avatar" }, icon("chat")),
      h("div", { class: "name" }, h("h2", {}, site.title), h("p", {}, labels.subtitle)),
      iconButton("restart", labels.restart, { onclick: () => this.restart() }),
      iconButton("close", labels.close, { onclick: () => this.close() }),
    );
    this.input = h("textarea", { rows: 1, dir: "auto", enterkeyhint: "send" });
    this.stopButton = iconButton("stop", labels.stop, { class: "stop", onclick: () => this.stop() });
    this.sendButton = iconButton("send", labels.send, { class: "send", onclick: () => this.send() });
    const controls = [this.input, this.stopButton, this.sendButton];
    this.composer = h("div", { class: "composer", tabindex: -1 }, controls);
    this.warning = h("p", { class: "warning" });
    this.status = h("div", { class: "unseen", role: "status" });
    this.dialog = h("dialog", { "aria-label": site.title });
    this.dialog.append(header, this.log.element, this.warning, this.composer, this.status);

    // Unlike a <style> element, a constructed sheet is allowed by any Content-Security-Policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLES + palette(site.colour));
    const root = document.body.appendChild(h(TAG)).attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.append(h("div", { class: "widget", lang: site.language }, this.dialog, this.launcher));
  }

  listen() {
    this.input.addEventListener("input", () => this.setDraft(this.input.value));
    this.input.addEventListener("keydown", (event) => {
      // Safari ends a composition before it reports the Enter that confirms it, as 229.
      const composing = event.isComposing || event.keyCode === 229;
      if (event.key !== "Enter" || event.shiftKey || composing) return;
      event.preventDefault();
      this.send();
    });
    this.dialog.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.isComposing) this.close();
    });
    this.dialog.addEventListener("cancel", () => this.close()); // a phone's back gesture
    // The page cannot see that a field has the focus, and would take the keys for its shortcuts.
    for (const name of ["keydown", "keypress", "keyup"]) {
      this.dialog.addEventListener(name, (event) => event.stopPropagation());
    }
    this.phone.addEventListener("change", () => {
      if (!this.dialog.open) return;
      this.dialog.close();
      this.open();
    });
    for (const name of ["resize", "scroll"]) {
      visualViewport.addEventListener(name, () => this.fitViewport());
    }
    // The back button can bring this page back as it was, while the conversation has gone on.
    addEventListener("pageshow", (event) => event.persisted && this.resume());
    addEventListener("storage", () => {
      this.conversation.followOtherTab();
      this.loadIfNeeded();
    });
  }

  render() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    this.log.render();
    const isIdle = !this.conversation.waiting.length;
    if (isIdle && this.stopButton.matches(":focus")) this.focus();
    this.stopButton.hidden = isIdle;
    const wantsEmail = this.conversation.turns.at(-1)?.awaiting === "email";
    const prompt = wantsEmail ? this.labels.email_placeholder : this.labels.placeholder;
    this.input.placeholder = prompt;
    this.input.setAttribute("aria-label", prompt);
    this.input.inputMode = wantsEmail ? "email" : "text";
    this.input.autocomplete = wantsEmail ? "email" : "off";
  }

  // ---- Opening and closing

  /** Takes up what the last page left. It never takes the focus, or covers a phone's screen. */
  resume() {
    const { open, draft } = this.tab.read();
    if (open && !this.phone.matches) this.dialog.open = true;
    else this.dialog.close();
    this.setDraft(draft ?? "", { save: false });
    this.conversation.resume();
    this.render();
    this.loadIfNeeded();
  }

  loadIfNeeded() {
    const { isStale, waiting } = this.conversation;
    if (isStale && (this.dialog.open || waiting.length)) this.conversation.load();
  }

  open() {
    if (this.phone.matches) this.dialog.showModal();
    else this.dialog.show();
    this.tab.update({ open: true });
    this.fitViewport();
    this.setDraft(this.input.value);
    this.focus();
    this.log.scrollToEnd();
    this.loadIfNeeded();
  }

  close() {
    this.dialog.close();
    this.tab.update({ open: false });
    this.launcher.focus();
  }

  /** Focuses the field; on a phone, just before it, so that no keyboard covers the conversation. */
  focus() {
    (this.phone.matches ? this.composer : this.input).focus();
  }

  /** Keeps the field above a phone's keyboard. */
  fitViewport() {
    const { height, offsetTop, scale } = visualViewport;
    if (!this.dialog.open || scale > 1) return;
    this.log.keepingEnd(() => {
      this.dialog.style.setProperty("--visible-height", `${height}px`);
      this.dialog.style.setProperty("--visible-top", `${offsetTop}px`);
    });
  }

  announce(text) {
    // A new node is read out even if its text is the same as the last.
    this.status.replaceChildren(h("p", {}, text));
  }

  // ---- The controls

  setDraft(text, { save = true } = {}) {
    if (save) this.tab.update({ draft: text });
    if (this.input.value !== text) this.input.value = text;
    this.input.style.height = "";
    if (text && this.dialog.open) this.input.style.height = `${this.input.scrollHeight}px`;
    this.sendButton.setAttribute("aria-disabled", !text.trim());
  }

  send() {
    const text = this.input.value.trim();
    if (!text) return;
    this.setDraft("");
    this.warning.textContent = "";
    this.input.focus();
    this.conversation.send({ text }, text);
    this.render();
    this.log.scrollToEnd();
  }

  stop() {
    this.conversation.stop();
    this.focus();
  }

  restart() {
    this.conversation.restart();
    this.warning.textContent = "";
    this.announce(this.labels.restarted);
    this.focus();
  }
}

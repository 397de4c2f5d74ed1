// The conversation as the visitor sees it: messages, sources, thumbs, and what to do next.

import { h, icon, iconButton, link, morph, safeUrl, setChildren } from "./dom.js";
import { markdown } from "./markdown.js";
import { mendPartial } from "./partial.js";

export class Log {
  #site;
  #labels;
  #conversation;
  #panel;
  #stack = h("div", { class: "stack" });
  /** The elements on show, by key. One that stays is never rebuilt, and so keeps its focus. */
  #shown = new Map();
  #isPressed = false;

  /** `panel` has the methods `focus` and `announce`. */
  constructor(site, conversation, panel) {
    [this.#site, this.#labels] = [site, site.labels];
    [this.#conversation, this.#panel] = [conversation, panel];
    // A live log would read out every piece of a stream, so the panel announces the whole reply.
    const quiet = { role: "log", "aria-live": "off", "aria-label": site.labels.messages };
    this.element = h("div", { class: "log", tabindex: 0, ...quiet }, this.#stack);
    this.element.addEventListener("scroll", () => this.#markWideTables(), { capture: true });
    for (const name of ["pointerdown", "pointerup", "pointercancel", "pointerleave"]) {
      this.element.addEventListener(name, () => (this.#isPressed = name === "pointerdown"));
    }
  }

  render() {
    this.keepingEnd(() => {
      const shown = new Map();
      for (const [key, make, update] of this.#items()) {
        shown.set(key, this.#shown.get(key) ?? make());
        update?.(shown.get(key));
      }
      this.#shown = shown;
      setChildren(this.#stack, [...shown.values()]);
    });
  }

  // ---- Scrolling

  scrollToEnd() {
    this.element.scrollTop = this.element.scrollHeight;
  }

  /** Makes a change, and follows it down unless the visitor is reading above or pressing a link. */
  keepingEnd(change) {
    const { scrollHeight, scrollTop, clientHeight } = this.element;
    change();
    this.#markWideTables();
    if (scrollHeight - scrollTop - clientHeight < 40 && !this.#isPressed) this.scrollToEnd();
  }

  /** Shows a long reply from its start, and returns its text. */
  revealReply({ key }) {
    const top = this.#shown.get(`question ${key}`)?.offsetTop ?? Infinity;
    if (!this.#isPressed) this.element.scrollTop = Math.min(this.element.scrollTop, top - 12);
    return this.#shown.get(`reply ${key}`)?.querySelector(".bubble").innerText ?? "";
  }

  #markWideTables() {
    for (const table of this.#stack.querySelectorAll(".table")) {
      const { scrollWidth, scrollLeft, clientWidth } = table.firstChild;
      if (scrollWidth > clientWidth + 1) table.dataset.wide = this.#labels.wide_table;
      else delete table.dataset.wide;
      table.toggleAttribute("data-more", scrollWidth - Math.abs(scrollLeft) > clientWidth + 1);
    }
  }

  // ---- What is shown. An item is a key, a function that makes its element, and one that updates it.

  *#items() {
    const { turns, unanswered, waiting, notice, loadError } = this.#conversation;
    yield ["greeting", () => this.#bot(markdown(this.#site.greeting))];
    if (notice) yield [notice, () => this.#notice(notice)];
    const place = (each) => each.number ?? each.after + 0.5;
    const past = [...turns, ...unanswered.filter((message) => !waiting.includes(message))];
    past.sort((one, other) => place(one) - place(other));
    for (const each of past) yield* each.number ? this.#turn(each) : this.#failed(each);
    for (const message of waiting) yield* this.#waiting(message);
    if (loadError) {
      const text = this.#labels[loadError.status === 429 ? "too_fast" : "failed"];
      yield ["load error", () => this.#problem(text, () => this.#conversation.load())];
    }
    if (!waiting.length) yield* this.#nextSteps(past.at(-1));
  }

  *#turn(turn) {
    const key = turn.key ?? `${this.#conversation.token} ${turn.number}`;
    const update = (element) => {
      if (!element.querySelector(".about")) this.#complete(element, turn);
      const rating = this.#conversation.rating(turn.number);
      for (const thumb of element.querySelectorAll(".thumbs button")) {
        thumb.setAttribute("aria-pressed", thumb.value === rating);
      }
    };
    yield [`question ${key}`, () => this.#visitor(turn.query)];
    yield [`reply ${key}`, () => this.#bot(), update];
  }

  *#failed(message) {
    const { key, text, state, retryAt } = message;
    const make = () => {
      const retry = () => this.#conversation.retry(message);
      const problem = this.#problem(this.#labels[state], retry, retryAt - Date.now());
      problem.classList.toggle("stopped", state === "stopped");
      return problem;
    };
    yield [`question ${key}`, () => this.#visitor(text)];
    yield [`${state} ${key} ${retryAt}`, make];
  }

  *#waiting({ key, text }) {
    const { reply } = this.#conversation;
    const update = (element) => {
      // A citation whose source has not come yet is shown all the same.
      const cite = (number) => citation(reply, number) ?? h("span", { class: "cite" }, `${number}`);
      const nodes = markdown(mendPartial(reply.response), { cite });
      if (nodes.length) morph(element.querySelector(".bubble"), nodes);
    };
    const dots = { class: "dots", role: "img", "aria-label": this.#labels.typing };
    const typing = () => this.#bot(h("span", dots, h("i"), h("i"), h("i")));
    yield [`question ${key}`, () => this.#visitor(text)];
    if (reply?.key === key) yield [`reply ${key}`, typing, update];
  }

  /** Yields the site's buttons, and a way to reach a person if the visitor got no answer. */
  *#nextSteps(last) {
    const { turns, loadError } = this.#conversation;
    const isStranded = loadError || (last && !last.answered);
    const contacts = this.#site.contacts.filter(({ label }) => !last?.response?.includes(label));
    if (isStranded && contacts.length) {
      const links = () => contacts.flatMap(({ url, label }) => [" ", link(url, label)]);
      const make = () => h("p", { class: "contact" }, this.#labels.contact, links());
      yield [`contact ${JSON.stringify(contacts)}`, make];
    }
    const { buttons, awaiting, redirect_url: onward } = turns.at(-1) ?? this.#site;
    // In a booking or a handoff, they would draw the visitor away from its next step.
    if (awaiting || onward) return;
    const button = ({ label, url }, index) =>
      url
        ? link(url, label, { class: "chip" })
        : this.#chip(label, () => this.#conversation.send({ button: index + 1 }, label));
    const make = () => h("div", { class: "buttons" }, buttons.map(button));
    yield [`buttons ${JSON.stringify(buttons)}`, make];
  }

  // ---- Elements

  #message(kind, speaker, content) {
    const said = h("span", { class: "unseen" }, `${speaker}: `);
    const bubble = h("div", { class: "bubble", dir: "auto" }, content);
    return h("div", { class: `message ${kind}` }, said, bubble);
  }

  #visitor(text) {
    return this.#message("visitor", this.#labels.you, text);
  }

  #bot(content) {
    return this.#message("bot", this.#site.title, content);
  }

  /** Turns a reply's element, empty or as it streamed, into the finished one. */
  #complete(element, turn) {
    const bubble = element.querySelector(".bubble");
    const cite = (number) => citation(turn, number);
    morph(bubble, markdown(turn.response, { cite, phones: turn.phones }));
    if (safeUrl(turn.redirect_url)) {
      const next = [this.#labels.continue, icon("next")];
      element.append(link(turn.redirect_url, next, { class: "continue" }));
    }
    const linked = [...bubble.querySelectorAll("a:not(.cite)")].map((each) => each.href);
    const others = turn.sources.filter(({ url }) => !linked.includes(safeUrl(url)?.href));
    element.append(h("div", { class: "about" }, this.#sources(others), this.#thumbs(turn)));
  }

  /** Makes one link for each page, however many of its passages are cited. */
  #sources(sources) {
    const pages = new Map();
    for (const source of sources) {
      const page = source.url || source.title;
      pages.set(page, [...(pages.get(page) ?? []), source]);
    }
    const items = [...pages.values()].map((passages) => {
      const [{ url, title }] = passages;
      const numbers = h("b", {}, passages.map((each) => each.number).join(", "));
      return h("li", {}, link(url, [numbers, " ", title || url], { class: "source" }));
    });
    return items.length && h("ul", { "aria-label": this.#labels.sources }, items);
  }

  #thumbs({ number }) {
    const labels = this.#labels;
    const rate = async ({ currentTarget: { value } }) => {
      const isTakenBack = value === this.#conversation.rating(number);
      try {
        await this.#conversation.rate(number, isTakenBack ? null : value);
      } catch {
        // Beside the thumbs, which stay as they were, so that to press again is to retry.
        thumbs.append(failure);
        return this.#panel.announce(labels.failed);
      }
      failure.remove();
      this.#panel.announce(isTakenBack ? labels.unrated : labels.rated);
    };
    const failure = h("small", {}, labels.failed);
    const thumbs = h(
      "div",
      { class: "thumbs" },
      iconButton("thumb", labels.helpful, { value: "up", onclick: rate }),
      iconButton("thumb", labels.unhelpful, { value: "down", onclick: rate }),
    );
    return thumbs;
  }

  /** Makes a button that goes once it is pressed, and so passes the focus on. */
  #chip(label, action) {
    const onclick = () => {
      this.#panel.focus();
      action();
      this.render();
      this.scrollToEnd();
    };
    return h("button", { type: "button", class: "chip", onclick }, label);
  }

  #problem(text, retry, waitMs = 0) {
    const button = this.#chip(this.#labels.retry, retry);
    if (waitMs > 0) {
      button.disabled = true;
      setTimeout(() => (button.disabled = false), waitMs);
    }
    return h("div", { class: "problem" }, h("p", {}, text), button);
  }

  #notice(name) {
    const undo = () => this.#chip(this.#labels.undo, () => this.#conversation.undoRestart());
    return h("p", { class: "note" }, this.#labels[name], name === "restarted" && undo());
  }
}

/** Makes the link for a reply's `[n]`, or returns undefined if it has no such source. */
function citation({ sources }, number) {
  const source = sources.find((each) => each.number === number);
  const named = source && { title: source.title, "aria-label": `${number}: ${source.title}` };
  return source && link(source.url, `${number}`, { class: "cite", ...named });
}

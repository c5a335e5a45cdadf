// One expert's answers as the server has acknowledged them, changed one at a time.

import { get, request } from "./page.js";

const EMPTY = { answer: null, note: "" };
const same = (a, b) => JSON.stringify([a.answer?.kind, a.answer?.asked, a.answer?.said, a.note])
  === JSON.stringify([b.answer?.kind, b.answer?.asked, b.answer?.said, b.note]);

export class Answers {
  #queue = Promise.resolve();
  #past = [];
  unsaved = 0;

  static async of(expert) {
    const answers = Object.assign(new Answers(), await get("answers", { expert }));
    const kept = JSON.parse(sessionStorage.getItem(`past ${answers.expert}`));
    if (kept?.revision === answers.revision) answers.#past = kept.past;
    return answers;
  }

  entry = (key) => this.entries[key] ?? EMPTY;

  get canUndo() {
    return this.#past.length > 0;
  }

  change(key, part) {
    return this.#inTurn(async () => {
      const before = this.entry(key);
      if (same(before, { ...before, ...part })) return;
      await this.#send(key, { ...before, ...part });
      const [last, isNote] = [this.#past.at(-1), "note" in part];
      if (!(isNote && last?.isNote && last.key === key)) this.#past.push({ key, before, isNote });
    });
  }

  // Resolves to the key of the question that was put back.
  undo() {
    return this.#inTurn(async () => {
      if (!this.canUndo) return null;
      const { key, before } = this.#past.at(-1);
      await this.#send(key, before);
      return this.#past.pop().key;
    });
  }

  // Resolves to whether they had been changed elsewhere.
  catchUp() {
    return this.#inTurn(async () => {
      const found = await get("answers", { expert: this.expert });
      if (found.revision === this.revision) return false;
      Object.assign(this, found).#past = [];
      return true;
    });
  }

  async #send(key, entry) {
    const body = JSON.stringify({ expert: this.expert, revision: this.revision, key, ...entry });
    const headers = { "Content-Type": "application/json" };
    Object.assign(this, await (await request("api/answers", { method: "POST", headers, body })).json());
  }

  #inTurn(work) {
    this.unsaved += 1;
    const done = this.#queue.then(work).finally(() => {
      this.unsaved -= 1;
      const kept = { revision: this.revision, past: this.#past.slice(-200) };
      sessionStorage.setItem(`past ${this.expert}`, JSON.stringify(kept));
    });
    this.#queue = done.catch(() => {});
    return done;
  }
}

// A reviewer's decisions: a letter for each listed change, and one for all the unlisted together.
// The browser keeps them under a digest of the changes, so it stores none of the user's data.
const [ACCEPTED, REJECTED, UNDECIDED] = "yn-";

class Decisions extends EventTarget {
  history = [];

  constructor(digest, count) {
    super();
    this.key = `dataworth-review-${digest}`;
    this.letters = this.saved = UNDECIDED.repeat(count);
    this.load();
    addEventListener("storage", ({ key }) => {
      if (key !== this.key) return;
      this.history = []; // undoing here would also undo what the other tab decided
      this.load();
      this.dispatchEvent(new Event("change"));
    });
    addEventListener("beforeunload", (event) => this.isUnsaved && event.preventDefault());
  }

  get isUnsaved() {
    return this.letters !== this.saved;
  }

  set(places, letter) {
    const letters = [...this.letters];
    for (const place of places) letters[place] = letter;
    if (letters.join("") !== this.letters) this.history.push(this.letters);
    this.store({ letters: letters.join("") });
  }

  undo() {
    if (this.history.length) this.store({ letters: this.history.pop() });
  }

  markSaved() {
    this.store({ saved: this.letters });
  }

  load() {
    try {
      Object.assign(this, JSON.parse(localStorage.getItem(this.key)));
    } catch {
      // Storage may be switched off or full. The warning on leaving still stands.
    }
  }

  store(change) {
    const { letters, saved } = Object.assign(this, change);
    try {
      localStorage.setItem(this.key, JSON.stringify({ letters, saved }));
    } catch {
      // As in `load`.
    }
    this.dispatchEvent(new Event("change"));
  }
}

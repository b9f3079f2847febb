// Asks the server questions, which answers.py answers. One request is under way at a time, and the rest wait together.

const RESEND_MILLISECONDS = 8000;

class Channel {
  constructor() {
    this.send = null;
    this.version = null;
    this.waiting = [];
    this.underWay = null;
    this.timer = null;
  }

  /** `onAnswer` is not called if a later question of the same name replaces this one while it waits. */
  ask(name, parameters, onAnswer) {
    this.waiting = this.waiting.filter((question) => question.name !== name);
    this.tell(name, parameters, onAnswer);
  }

  /** Like `ask`, for what must not be replaced. `parameters` may be a function, which is called when it is sent. */
  tell(name, parameters, onAnswer = () => {}) {
    this.waiting.push({ name, parameters, onAnswer });
    queueMicrotask(() => this.flush());
  }

  flush() {
    if (this.underWay || !this.waiting.length) return;
    const questions = this.waiting.splice(0);
    const asked = questions.map(({ name, parameters }) => [name, typeof parameters === "function" ? parameters() : parameters]);
    this.underWay = { questions, request: { id: Math.random().toString(36).slice(2), version: this.version, questions: asked } };
    this.transmit();
  }

  /** A request is lost if the connection drops, so it is sent until it is answered. */
  transmit() {
    this.send("request", { ...this.underWay.request, sentAt: Date.now() });
    this.timer = setTimeout(() => this.transmit(), RESEND_MILLISECONDS);
  }

  receive(data) {
    if (!this.underWay || this.underWay.request.id !== data.id) return;
    const { questions } = this.underWay;
    clearTimeout(this.timer);
    this.underWay = null;
    questions.forEach((question, index) => {
      if (data.answers[index] !== null) question.onAnswer(data.answers[index], data.version);
    });
    this.flush();
  }

  /** Whether a question of this name has yet to be answered. */
  isAsking(name) {
    return [...this.waiting, ...(this.underWay?.questions ?? [])].some((question) => question.name === name);
  }

  close() {
    clearTimeout(this.timer);
  }
}

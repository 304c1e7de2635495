// The keys and the mouse.

/** @import { Point } from "./types.js" */

export class Controls {
  /** @type {Set<string>} */
  #held = new Set();
  /** The presses since the last frame, as one can begin and end between two. @type {Set<string>} */
  #pressed = new Set();
  /** On the canvas, in CSS pixels. @type {Point} */
  pointer = [0, 0];
  pocket = 0;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    addEventListener("keydown", (event) => {
      if (event.repeat || (event.target instanceof HTMLInputElement && event.target.type === "text")) return;
      this.#press(event.code);
      const digit = /^Digit([1-3])$/.exec(event.code)?.[1];
      if (digit) this.pocket = Number(digit) - 1;
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    canvas.addEventListener("pointerdown", (event) => event.button === 0 && this.#press("Mouse"));
    addEventListener("pointerup", () => this.#held.delete("Mouse"));
    addEventListener("pointermove", (event) => {
      const { left, top } = canvas.getBoundingClientRect();
      this.pointer = [event.clientX - left, event.clientY - top];
    });
    addEventListener("blur", () => this.#held.clear());
  }

  /** @param {string} code */
  #press(code) {
    this.#held.add(code);
    this.#pressed.add(code);
  }

  /** @returns {{ stick: Float32Array, trigger: boolean, board: boolean }} */
  take() {
    /** @type {(...codes: string[]) => number} */
    const any = (...codes) => Number(codes.some((code) => this.#held.has(code)));
    const x = any("KeyD", "ArrowRight") - any("KeyA", "ArrowLeft");
    const y = any("KeyS", "ArrowDown") - any("KeyW", "ArrowUp");
    const [trigger, board] = [any("Mouse") > 0 || this.#pressed.has("Mouse"), this.#pressed.has("KeyE")];
    this.#pressed.clear();
    return { stick: Float32Array.of(x, y), trigger, board };
  }
}

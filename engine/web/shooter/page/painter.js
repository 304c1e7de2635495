// Draws scenes on a canvas.

/** @import { Effect, Figure, Item, Point, Scene } from "./types.js" */

const TEAMS = /** @type {const} */ (["#5ab8ff", "#ff9466"]);
const EFFECT_MILLIS = { tracer: 160, blast: 450 };
const [RADIUS, BLAST_RADIUS, MARGIN] = [0.6, 3, 1.2];

export class Painter {
  /** @type {CanvasRenderingContext2D} */
  #pen;
  /** @type {{ effect: Effect, born: number }[]} */
  #effects = [];
  /** CSS pixels in a metre. */
  #scale = 1;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /**
   * @param {Point} pixel
   * @returns {Point}
   */
  toMap([x, y]) {
    const { clientWidth, clientHeight } = this.#pen.canvas;
    return [(x - clientWidth / 2) / this.#scale, (y - clientHeight / 2) / this.#scale];
  }

  /**
   * @param {Scene} scene
   * @param {number} now
   */
  paint(scene, now) {
    this.#fit(scene.extent);
    this.#ground(scene);
    scene.pickups.forEach(([at, item]) => this.#pickup(at, item, now));
    scene.jeeps.forEach((at) => this.#jeep(at));
    // What a hidden tab has missed is not worth showing.
    this.#effects.push(...scene.effects.slice(-64).map((effect) => ({ effect, born: now })));
    this.#effects = this.#effects.filter(({ effect, born }) => now < born + EFFECT_MILLIS[effect.kind]);
    this.#effects.forEach(({ effect, born }) => this.#effect(effect, (now - born) / EFFECT_MILLIS[effect.kind]));
    scene.figures.forEach((figure) => this.#figure(figure));
    for (const at of scene.rockets) {
      this.#disc(at, 0.65, "#ffd16640");
      this.#disc(at, 0.28, "#ffe9b0");
    }
  }

  /** @param {Point} extent */
  #fit([x, y]) {
    const { canvas } = this.#pen;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
    this.#scale = Math.min(width / (x + MARGIN), height / (y + MARGIN)) / 2;
    const pixels = this.#scale * devicePixelRatio;
    this.#pen.reset();
    this.#pen.setTransform(pixels, 0, 0, pixels, across / 2, down / 2);
    this.#pen.lineCap = "round";
  }

  /** @param {Scene} scene */
  #ground({ extent: [x, y], walls }) {
    this.#box([0, 0], [x, y], 0.6, "#152134");
    TEAMS.forEach((colour, team) => this.#box([(2 * team - 1) * (x - 2), 0], [2, y], 0.6, `${colour}14`));
    for (let at = 4 - x; at < x; at += 4) this.#line([at, -y], [at, y], 0.05, "#ffffff0d");
    for (let at = 4 - y; at < y; at += 4) this.#line([-x, at], [x, at], 0.05, "#ffffff0d");
    for (const [[left, top], extent] of walls) {
      this.#box([left + 0.15, top + 0.3], extent, 0.3, "#0008");
      this.#box([left, top], extent, 0.3, "#4a5f82");
      this.#box([left, top], [extent[0] - 0.14, extent[1] - 0.14], 0.2, "#33445f");
    }
  }

  /**
   * @param {Point} at
   * @param {Item} item
   * @param {number} now
   */
  #pickup([x, y], item, now) {
    const colour = item.kind === "medkit" ? "#6ee7b7" : "#ffd166";
    this.#disc([x, y], 0.95 + 0.12 * Math.sin(now / 250), `${colour}28`);
    if (item.kind === "medkit") {
      this.#box([x, y], [0.48, 0.15], 0.06, colour);
      this.#box([x, y], [0.15, 0.48], 0.06, colour);
    } else {
      this.#line([x - 0.32, y + 0.32], [x + 0.2, y - 0.2], 0.26, colour);
      this.#disc([x + 0.26, y - 0.26], 0.25, colour);
    }
  }

  /** @param {Point} at */
  #jeep([x, y]) {
    for (const along of [-0.85, 0.85]) this.#box([x + along, y], [0.33, 1.05], 0.15, "#080c14");
    this.#box([x, y], [1.45, 0.85], 0.35, "#6f8a5b");
    this.#box([x - 0.1, y], [0.7, 0.62], 0.2, "#46593a");
  }

  /**
   * @param {Effect} effect
   * @param {number} age From 0 to 1.
   */
  #effect(effect, age) {
    this.#pen.globalAlpha = 1 - age;
    if (effect.kind === "tracer") {
      this.#line(effect.from, effect.at, 0.1, TEAMS[effect.team]);
      this.#disc(effect.at, 0.15 + 0.3 * age, "#fff");
    } else {
      this.#disc(effect.at, BLAST_RADIUS * Math.sqrt(age), "#ff9f4390");
      this.#disc(effect.at, (BLAST_RADIUS / 2) * Math.sqrt(age), "#ffe9b0");
    }
    this.#pen.globalAlpha = 1;
  }

  /** @param {Figure} figure */
  #figure({ at, aim, team, health, isDown, isMe, name }) {
    const [pen, [x, y], colour] = [this.#pen, at, TEAMS[team]];
    pen.globalAlpha = isDown ? 0.3 : 1;
    if (isMe) this.#disc(at, RADIUS + 0.45, "#ffffff26");
    if (!isDown) this.#line(at, [x + 1.15 * Math.cos(aim), y + 1.15 * Math.sin(aim)], 0.24, "#e4ecf7");
    this.#disc(at, RADIUS, isMe ? "#fff" : "#0d1420");
    this.#disc(at, RADIUS - 0.1, colour);
    if (health !== null && !isDown) {
      this.#line([x - 0.7, y + 1.25], [x + 0.7, y + 1.25], 0.18, "#0009");
      this.#line([x - 0.7, y + 1.25], [x - 0.7 + 0.014 * health, y + 1.25], 0.18, health > 35 ? "#6ee7b7" : "#ff6b6b");
    }
    // Text keeps its size in pixels, as browsers do not draw a font of less than one.
    pen.save();
    pen.translate(x, y - 1.25);
    pen.scale(1 / this.#scale, 1 / this.#scale);
    const font = `${isMe ? 700 : 400} ${Math.min(12, Math.max(8, this.#scale * 0.8))}px system-ui, sans-serif`;
    Object.assign(pen, { font, textAlign: "center", fillStyle: isMe ? "#fff" : colour });
    pen.fillText(name, 0, 0);
    pen.restore();
    pen.globalAlpha = 1;
  }

  /**
   * @param {Point} at
   * @param {number} radius
   * @param {string} colour
   */
  #disc(at, radius, colour) {
    this.#box(at, [radius, radius], radius, colour);
  }

  /**
   * @param {Point} middle
   * @param {Point} extent
   * @param {number} rounding
   * @param {string} colour
   */
  #box([x, y], [across, down], rounding, colour) {
    this.#pen.fillStyle = colour;
    this.#pen.beginPath();
    this.#pen.roundRect(x - across, y - down, 2 * across, 2 * down, rounding);
    this.#pen.fill();
  }

  /**
   * @param {Point} from
   * @param {Point} to
   * @param {number} width
   * @param {string} colour
   */
  #line(from, to, width, colour) {
    Object.assign(this.#pen, { lineWidth: width, strokeStyle: colour });
    this.#pen.beginPath();
    this.#pen.moveTo(...from);
    this.#pen.lineTo(...to);
    this.#pen.stroke();
  }
}

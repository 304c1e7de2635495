// Joins the game, and runs its frames.

/** @import { Frame } from "./types.js" */
import { Controls } from "./controls.js";
import { byId } from "./dom.js";
import { Painter } from "./painter.js";
import { Panel } from "./panel.js";
import init, { Game } from "./wasm/shooter.js";

const [door, status] = [byId("door", HTMLDialogElement), byId("status", HTMLElement)];
const [name, line] = [byId("name", HTMLInputElement), byId("line", HTMLInputElement)];
const [delay, loss] = [byId("delay", HTMLInputElement), byId("loss", HTMLInputElement)];
const field = byId("field", HTMLCanvasElement);
const [painter, replay] = [new Painter(field), new Painter(byId("replay", HTMLCanvasElement))];
const controls = new Controls(field);

/** @type {{ game: Game, panel: Panel } | undefined} */
let session;
/** The one on screen. @type {Frame | undefined} */
export let frame;

/** @returns {Promise<void>} */
async function join() {
  status.textContent = "Joining…";
  try {
    await init();
    // The fingerprint changes with the server's certificate, so each join asks for it.
    const answer = await fetch("server.json").catch(() => Promise.reject(new Error("the server is not running")));
    /** @type {{ url: string, fingerprint: string }} */
    const { url, fingerprint } = await answer.json();
    session?.game.free();
    [session, frame] = [undefined, undefined];
    session = { game: new Game(url, fingerprint, name.value), panel: new Panel() };
    sessionStorage.setItem("name", name.value);
    simulate();
  } catch (error) {
    leave(error);
  }
}

/** @param {unknown} cause */
function leave(cause) {
  session?.game.free();
  session = undefined;
  status.textContent = cause instanceof Error ? cause.message : String(cause);
  if (!door.open) door.showModal();
}

/** @returns {void} */
function simulate() {
  byId("delay-text", HTMLElement).textContent = `${delay.value} ms`;
  byId("loss-text", HTMLElement).textContent = `${loss.value}%`;
  session?.game.simulate(delay.valueAsNumber, loss.valueAsNumber / 100);
}

/** @param {number} now */
function run(now) {
  requestAnimationFrame(run);
  if (!session) return;
  const [x, y] = frame?.scene.figures.find((figure) => figure.isMe)?.at ?? [0, 0];
  const [[toX, toY], { stick, trigger, board }] = [painter.toMap(controls.pointer), controls.take()];
  controls.pocket = Math.min(controls.pocket, (frame?.scene.items.length || 1) - 1);
  try {
    const json = session.game.frame(stick, Math.atan2(toY - y, toX - x), controls.pocket, trigger, board);
    frame = /** @type {Frame} */ (JSON.parse(json));
  } catch (error) {
    return leave(error);
  }
  if (door.open && frame.scene.figures.some((figure) => figure.isMe)) door.close();
  painter.paint(frame.scene, now);
  // It keeps to the side that the player is not on.
  Object.assign(byId("kill-cam", HTMLElement), { hidden: !frame.killCam, className: x < 0 ? "right" : "" });
  if (frame.killCam) replay.paint(frame.killCam, now);
  session.panel.show(frame, controls.pocket, now);
}

byId("join", HTMLElement).addEventListener("submit", (event) => {
  event.preventDefault();
  void join();
});
byId("say", HTMLElement).addEventListener("submit", (event) => {
  event.preventDefault();
  if (line.value.trim()) session?.game.say(line.value);
  line.value = "";
  line.blur();
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") line.blur();
  if (event.key !== "Enter" || door.open || event.target === line) return;
  event.preventDefault();
  line.focus();
});
// Escape must not leave a visitor without a way in.
door.addEventListener("close", () => session ?? door.showModal());
for (const slider of [delay, loss]) {
  slider.addEventListener("input", simulate);
  // With the focus, it would take the arrow keys from the soldier.
  slider.addEventListener("pointerup", () => slider.blur());
}

simulate();
door.showModal();
name.value = sessionStorage.getItem("name") ?? "";
if (name.value) void join();
requestAnimationFrame(run);

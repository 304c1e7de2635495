// The text around the map: the link's figures, the scoreboard, chat and the pockets.

/** @import { Frame } from "./types.js" */
import { byId, make } from "./dom.js";

const KEPT_LINES = 100;
const RATE_MILLIS = 1000;

export class Panel {
  /** What each element was last filled from. @type {Map<string, string>} */
  #shown = new Map();
  /** @type {{ at: number, link: Frame["link"] } | undefined} */
  #counted;

  /**
   * @param {Frame} frame
   * @param {number} pocket
   * @param {number} now
   */
  show({ board, chat, link, scene, killCam }, pocket, now) {
    const rows = board.toSorted((a, b) => b.kills - a.kills || a.deaths - b.deaths || a.name.localeCompare(b.name));
    this.#fill("board", rows, ({ name, kills, deaths, team, isMe }) => {
      const cells = [name, kills, deaths].map((cell) => make("td", "", String(cell)));
      return make("tr", `team-${team}${isMe ? " me" : ""}`, ...cells);
    });
    const pockets = scene.items.map((item, index) => ({ item, index, isHeld: index === pocket }));
    this.#fill("pockets", pockets, ({ item, index, isHeld }) => {
      const count = item.kind === "launcher" ? ` × ${item.rockets}` : "";
      return make("li", isHeld ? "held" : "", `${index + 1} · ${item.kind}${count}`);
    });
    const killer = killCam?.figures.find((figure) => figure.isMe)?.name;
    this.#text("killer", killer === undefined ? "Kill-cam" : `Kill-cam: as ${killer} saw it`);
    this.#addLines(chat);
    this.#showLink(link, now);
  }

  /** @param {Frame["chat"]} chat */
  #addLines(chat) {
    const lines = byId("lines", HTMLElement);
    for (const { name, text } of chat.slice(-KEPT_LINES)) {
      lines.append(make("li", "", make("b", "", name), text));
      if (lines.childElementCount > KEPT_LINES) lines.firstElementChild?.remove();
      lines.scrollTop = lines.scrollHeight;
    }
  }

  /**
   * @param {Frame["link"]} link
   * @param {number} now
   */
  #showLink(link, now) {
    this.#text("rollbacks", String(link.rollbacks));
    const before = (this.#counted ??= { at: now, link });
    if (now < before.at + RATE_MILLIS) return;
    this.#text("round-trip", link.roundTrip === null ? "–" : `${link.roundTrip} ms`);
    for (const way of /** @type {const} */ (["received", "sent"])) {
      this.#text(way, `${((link[way] - before.link[way]) / (now - before.at)).toFixed(1)} kB/s`);
    }
    this.#counted = { at: now, link };
  }

  /**
   * @param {string} id
   * @param {string} text
   */
  #text(id, text) {
    this.#fill(id, [text], (own) => own);
  }

  /**
   * @template Item
   * @param {string} id
   * @param {Item[]} items
   * @param {(item: Item) => Node | string} render
   */
  #fill(id, items, render) {
    const state = JSON.stringify(items);
    if (this.#shown.get(id) !== state) byId(id, HTMLElement).replaceChildren(...items.map(render));
    this.#shown.set(id, state);
  }
}

// What the wasm module gives for each frame. Lengths are in metres.

/** @typedef {[number, number]} Point */
/** @typedef {{ kind: "rifle" | "medkit" } | { kind: "launcher", rockets: number }} Item */
/** @typedef {{ kind: "tracer", from: Point, at: Point, team: 0 | 1 } | { kind: "blast", at: Point }} Effect */

/**
 * @typedef {object} Figure
 * @property {string} name
 * @property {Point} at
 * @property {number} aim
 * @property {0 | 1} team
 * @property {number | null} health The server keeps an enemy's to itself.
 * @property {boolean} isDown
 * @property {boolean} isMe
 */

/**
 * @typedef {object} Scene
 * @property {Point} extent From the middle of the map to a corner.
 * @property {[Point, Point][]} walls Each has a middle and an extent.
 * @property {Figure[]} figures
 * @property {Point[]} rockets
 * @property {Point[]} jeeps
 * @property {[Point, Item][]} pickups
 * @property {Item[]} items
 * @property {Effect[]} effects Those that begin in this frame.
 */

/**
 * @typedef {object} Frame
 * @property {Scene} scene
 * @property {Scene | null} killCam
 * @property {{ name: string, kills: number, deaths: number, team: 0 | 1, isMe: boolean }[]} board
 * @property {{ name: string, text: string }[]} chat The lines that are new.
 * @property {{ roundTrip: number | null, received: number, sent: number, rollbacks: number }} link
 */

export {};

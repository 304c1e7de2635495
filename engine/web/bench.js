// Times the npm package against the native client, tick by tick on `arena`'s packets.
//
//   engine/web/build package && node engine/web/bench.js

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { gzipSync } from "node:zlib";
import { connect, load } from "./npm/dist/index.js";

const [WARM_UP_TICKS, TICKS] = [600, 3000];
/** Above this ratio the exit status is 1. */
const TARGET = 3;

/** @type {[Uint8Array[], Uint8Array[]]} */
const [arrived, sent] = [[], []];
/** @type {() => void} */
let wakeReader = () => undefined;
/** @type {() => void} */
let onIdle = () => undefined;

/** As much of WebTransport as the client uses, on those two lists. */
class Pipe {
  ready = Promise.resolve();
  closed = new Promise(() => undefined);
  createBidirectionalStream = async () => ({ writable: new WritableStream() });
  close = () => undefined;
  datagrams = {
    maxDatagramSize: 1200,
    writable: { getWriter: () => ({ desiredSize: 1, write: async (/** @type {Uint8Array} */ own) => sent.push(own) }) },
    readable: { getReader: () => ({ read }) },
  };
}

/** @returns {Promise<{ value: Uint8Array | undefined }>} */
async function read() {
  while (arrived.length === 0) {
    onIdle();
    await new Promise((resolve) => (wakeReader = () => resolve(undefined)));
  }
  return { value: arrived.shift() };
}

const clock = () => Number(process.hrtime.bigint()) / 1e6;
/** @type {(values: number[]) => number} */
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

const wasm = readFileSync(new URL("npm/dist/client_bg.wasm", import.meta.url));
await load(wasm);
let now = 0;
Object.assign(globalThis, { WebTransport: Pipe });
performance.now = () => now;
/** @type {import("./npm/dist/index.js").Client | undefined} */
let client;
void connect("https://arena").then((own) => (client = own).watch("Object", "motion"));

const command = ["run", "--quiet", "--release", "-p", "syncgrove-bench", "--example", "web_client"];
const server = spawn("cargo", command, { cwd: new URL(".", import.meta.url), stdio: ["pipe", "pipe", "inherit"] });
const answer = () => server.stdin.write(`${JSON.stringify(sent.splice(0).map((own) => Buffer.from(own).toString("base64")))}\n`);
/** By tick: the packets and the poses, for the native client and then for this one. @type {number[][]} */
const rows = [];
answer();
for await (const line of createInterface(server.stdout)) {
  /** @type {{ now: number, datagrams: string[], times: number[], moves: number }} */
  const tick = JSON.parse(line);
  now = tick.now;
  arrived.push(...tick.datagrams.map((own) => Buffer.from(own, "base64")));
  if (!client) await new Promise((resolve) => setTimeout(resolve, 60));
  const start = clock();
  if (arrived.length > 0) await new Promise((resolve) => ([onIdle] = [() => resolve(undefined), wakeReader()]));
  const own = client;
  const [moves, blending] = own?.frame(() => {
    Array.from(own.events());
    const [moved, before] = [own.changed("Object", "motion"), clock()];
    own.poses("Object", "motion");
    return [moved.length, clock() - before];
  }) ?? [0, 0];
  rows.push([...tick.times, clock() - start - (blending ?? 0), blending ?? 0]);
  if (rows.length > WARM_UP_TICKS && moves !== tick.moves) throw new Error("the two clients got different changes");
  if (rows.length < WARM_UP_TICKS + TICKS) answer();
  else server.stdin.end();
}
client?.close();

console.log(`the module: ${wasm.length} bytes, ${gzipSync(wasm, { level: 9 }).length} gzipped`);
["packets, events and changes", "poses"].forEach((name, column) => {
  const [native = NaN, web = NaN] = [column, column + 2].map((at) => median(rows.slice(WARM_UP_TICKS).map((row) => row[at] ?? NaN)));
  console.log(`${name}: ${native.toFixed(3)} ms native, ${web.toFixed(3)} ms in wasm, ${(web / native).toFixed(2)} times`);
  if (!(web / native <= TARGET)) process.exitCode = 1;
});

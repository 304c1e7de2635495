// Servers and a browser for the tests. `.ci/web` builds what they need, and runs them.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** Only a failing test waits this long. */
export const PATIENCE = 90_000;

export const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
after(() => browser.close());

/** Waits until `find` gives something, and returns that. */
export async function until(what, find) {
  for (const start = Date.now(); Date.now() < start + PATIENCE; await sleep(25)) {
    const found = await find();
    if (found) return found;
  }
  throw new Error(`never: ${what}`);
}

/** Starts a program that ends with the test, and waits for its first line. */
export async function start(test, program, ...words) {
  const [child, lines] = [spawn(program, words, { stdio: ["ignore", "pipe", "inherit"] }), []];
  test.after(() => child.kill("SIGKILL"));
  createInterface(child.stdout).on("line", (line) => lines.push(line));
  const first = await until(`${program} has started`, () => lines.shift());
  return { child, first, lines };
}

/** A page that fails its test with any error that it does not catch. */
export async function openPage(test, options) {
  // The context outlives the page, as a browser outlives a tab. Without it no goodbye would be sent.
  const context = await browser.newContext(options);
  const [page, errors] = [await context.newPage(), []];
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => errors.push(error));
  test.after(async () => {
    await context.close();
    if (errors.length > 0) throw errors[0];
  });
  return page;
}

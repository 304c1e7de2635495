// A project outside the checkout that has installed the packed package, and a server for its files.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import path from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";

const TYPES = { ".js": "text/javascript", ".wasm": "application/wasm", ".html": "text/html" };
const IMPORTS = `<script type="importmap">{"imports":{"syncgrove":"/node_modules/syncgrove/dist/index.js"}}</script>`;
const TSC = fileURLToPath(new URL("../node_modules/.bin/tsc", import.meta.url));

export const folder = mkdtempSync(path.join(tmpdir(), "syncgrove-"));
export const run = (program, ...words) => execFileSync(program, words, { cwd: folder, encoding: "utf8", stdio: "pipe" });
export const write = (name, text) => writeFileSync(path.join(folder, name), text);

/** Checks and compiles a module, and writes a page of the same name that runs it. */
export function compile(name, source) {
  write(`${name}.ts`, source);
  write(`${name}.html`, `<!doctype html>${IMPORTS}<body><script type="module" src="${name}.js"></script>`);
  execFileSync(TSC, ["--strict", "--module", "nodenext", "--target", "es2022", `${name}.ts`], { cwd: folder, stdio: "inherit" });
}

const packed = readdirSync(`${process.env.TARGET}/web`).find((name) => name.endsWith(".tgz"));
write("package.json", `{ "type": "module" }`);
write("empty.html", `<!doctype html>${IMPORTS}`);
run("npm", "install", "--offline", "--no-audit", `${process.env.TARGET}/web/${packed}`);

const server = createServer((request, response) => {
  const file = path.join(folder, new URL(request.url, "http://localhost").pathname);
  try {
    response.setHeader("Content-Type", TYPES[path.extname(file)]).end(readFileSync(file));
  } catch {
    response.writeHead(404).end();
  }
}).listen(0, "127.0.0.1");
await once(server, "listening");
export const origin = `http://127.0.0.1:${server.address().port}`;

after(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

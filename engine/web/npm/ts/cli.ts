#!/usr/bin/env node
// `syncgrove types`: a schema file as a TypeScript type.

import { readFileSync, writeFileSync } from "node:fs";
import { initSync, typescript } from "../wasm/types.js";

const USAGE = "usage: syncgrove types SCHEMA.toml [OUT.ts]";

function run([command, schema, out, ...surplus]: string[]): void {
  if (command === "--help") return console.log(USAGE);
  if (command !== "types" || schema === undefined || surplus.length > 0) throw new Error(USAGE);
  if (out !== undefined && !/\.[cm]?ts$/i.test(out)) throw new Error(`${out} is no TypeScript file`);
  const text = readFileSync(schema, "utf8");
  if (text.includes("\0")) throw new Error(`${schema} is not UTF-8 text: save it as that`);
  initSync({ module: readFileSync(new URL("types_bg.wasm", import.meta.url)) });
  const types = typescript(text);
  if (out === undefined) process.stdout.write(types);
  else writeFileSync(out, types);
}

try {
  run(process.argv.slice(2));
} catch (error) {
  console.error(`error: ${(error as Error).message}`);
  process.exitCode = 2;
}

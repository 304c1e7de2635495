import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { openPage, start, until } from "./harness.js";
import { compile, folder, origin, run, write } from "./project.js";

const EXAMPLES = `${process.env.TARGET}/debug/examples`;
const [FIRST_PAGE, PREDICTING] = readFileSync(new URL("../../../docs/browser.md", import.meta.url), "utf8")
  .split("```ts\n")
  .slice(1)
  .map((rest) => rest.split("```")[0]);

function writeTypes(example) {
  write(`${example}.toml`, run(`${EXAMPLES}/${example}`, "schema"));
  run("npx", "--offline", "syncgrove", "types", `${example}.toml`, `${example}.ts`);
}

test("all that a page loads is at most 250 kB gzipped", () => {
  const files = run("find", "node_modules/syncgrove", "-name", "*.js", "-o", "-name", "*.wasm").trim().split("\n");
  const loaded = files.filter((name) => !/\/(types|cli)[._]/.test(name));
  const bytes = gzipSync(Buffer.concat(loaded.map((name) => readFileSync(`${folder}/${name}`))), { level: 9 }).length;
  assert.ok(loaded.some((name) => name.endsWith("client_bg.wasm")) && bytes <= 250_000, `${bytes} bytes`);
});

test("the manual's page replicates, in under 30 lines", async (t) => {
  assert.ok(FIRST_PAGE.split("\n").length < 30);
  writeTypes("moths");
  compile("first", FIRST_PAGE);
  const { first } = await start(t, `${EXAMPLES}/moths`, origin);
  const [page, said, pictures] = [await openPage(t), new Set(), new Set()];
  page.on("console", (message) => said.add(message.text()));
  await page.goto(first.replace("open ", "").replace("/?", "/first.html?"));
  await until("all have come", () => [...said].filter((line) => /^moth \d+ is here$/.test(line)).length === 50);
  const picture = () => page.locator("canvas").evaluate((canvas) => canvas.toDataURL());
  await until("they move", async () => pictures.add(await picture()).size > 5);
});

test("the types take right code and refuse wrong code", () => {
  writeTypes("test_server");
  compile(
    "typed",
    `import type { Client, ClientEvent, ObjectId, Poses } from "syncgrove";
    import type { Schema } from "./test_server.js";
    type Hero = Schema["Hero"];
    declare const client: Client<Schema>, hero: ObjectId<"Hero">, stride: number, fire: boolean;
    declare const handle: (event: ClientEvent<Schema>) => void, draw: (poses: Poses) => void, playFootstep: () => void;
    declare const move: (place: Hero["nodes"]["place"], keys: Hero["inputs"]["keys"]) => Hero["nodes"]["place"];
    ${PREDICTING}
    for (const event of client.events()) {
      if (event.kind === "call" && event.args.hand?.kind === "Weapon") event.args.hand.value.serial satisfies bigint;
      if (event.kind === "element" && event.collection === "scores") event.key satisfies string;
      if (event.kind === "spawned" && event.type === "Hero") client.get(event.object, "left.grip")?.toFixed();
      // @ts-expect-error
      if (event.kind === "spawned" && event.type === "Moth") client.get(event.object, "kit");
    }
    const friend = client.get(hero, "kit")?.friend;
    if (client.is(friend, "Hero")) client.get(friend, "badges")?.has(9);
    // @ts-expect-error
    client.setInput(hero, "keys", { stride: "far", fire });
    // @ts-expect-error
    client.call(hero, "packed", client.get(hero, "kit")!);`,
  );
});

test("a schema file gives the same types however it was saved, or a message", () => {
  const text = run(`${EXAMPLES}/moths`, "schema");
  const typesOf = (content) => {
    write("saved.toml", content);
    return run("node_modules/.bin/syncgrove", "types", "saved.toml");
  };
  assert.equal(typesOf(`\ufeff\r\n${text.replaceAll("\n", "\r\n")}`), typesOf(text));
  assert.throws(() => typesOf(Buffer.from(text, "utf16le")), /not UTF-8/);
  assert.throws(() => typesOf(text.replace("smooth", "smoth")), /line \d+.*did you mean `smooth`/);
  assert.throws(() => run("node_modules/.bin/syncgrove", "types", "saved.toml", "saved.toml"), /no TypeScript file/);
});

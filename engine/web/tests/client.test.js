/* global client, game, hero, log, syncgrove, waitFor */
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { openPage, PATIENCE, start, until } from "./harness.js";
import { origin } from "./project.js";

async function serve(t, allowed = origin) {
  const server = await start(t, `${process.env.TARGET}/debug/examples/test_server`, allowed);
  const [url, fingerprint, next] = server.first.split(" ");
  return { ...server, url, fingerprint, next };
}

async function emptyPage(t) {
  const page = await openPage(t);
  await page.goto(`${origin}/empty.html`);
  await page.evaluate(async () => void (globalThis.syncgrove = await import("syncgrove")));
  return page;
}

/** Gives the page a `client`, its `hero`, a `log` of events, and `waitFor`, which runs frames of `game.step`. */
async function join(page, { url, fingerprint }, options = {}) {
  const run = async ([url, options, patience]) => {
    Object.assign(globalThis, { client: await syncgrove.connect(url, options), log: [], game: { step() {} } });
    globalThis.waitFor = async (find) => {
      for (const start = Date.now(); Date.now() < start + patience; await new Promise(requestAnimationFrame)) {
        const found = client.frame(() => {
          for (const event of client.events()) log.push(event);
          game.step();
          return find();
        });
        if (found) return found;
      }
      throw new Error(`never: ${find}`);
    };
    await waitFor(() => log.some((event) => event.kind === "synced"));
    globalThis.hero = [...client.objects("Hero")].find((own) => client.isOwner(own));
  };
  await page.evaluate(run, [url, { fingerprint, token: "ticket", timeout: PATIENCE, ...options }, PATIENCE]);
  return page;
}

const failure = (page, url, options) =>
  page.evaluate(([url, options]) => syncgrove.connect(url, options).then(() => "joined", (own) => `${own.name} ${own.code}: ${own.message}`), [url, options]);
const say = (page, text) => page.evaluate((text) => client.frame(() => client.send(new TextEncoder().encode(text))), text);
const ending = (page) => page.evaluate(() => waitFor(() => log.find((event) => event.kind === "disconnected")));

test("every kind of value goes there and back on a bad link, with its events", async (t) => {
  const server = await serve(t);
  const [page, other] = [await join(await emptyPage(t), server), await join(await emptyPage(t), server)];
  const hero = await page.evaluate(() => globalThis.hero);
  const kit = {
    belt: [{ kind: "Weapon", value: { ammo: 3, serial: 2n ** 64n - 1n } }, { kind: "Nothing" }],
    hand: { kind: "Key", value: "céllar" },
    pair: [-5, true],
    mood: "Angry",
    code: Uint8Array.of(1, 255),
    friend: hero,
    turn: [0.5, -2],
  };
  const events = await page.evaluate(async (kit) => {
    client.simulate({ roundTrip: 80, loss: 0.2 });
    client.call(hero, "pack", kit);
    await waitFor(() => log.some((event) => event.kind === "call"));
    return log.filter((event) => event.object === hero && event.node !== "place");
  }, kit);
  const event = (kind, name) => events.find((own) => own.kind === kind && name === (own.node ?? own.collection ?? own.call));
  assert.deepEqual(event("call", "packed"), { kind: "call", object: hero, type: "Hero", call: "packed", args: kit });
  const blank = { belt: [], hand: null, pair: null, mood: "Calm", code: Uint8Array.of(), friend: null, turn: [0, 0] };
  assert.deepEqual([event("changed", "kit").old, event("nodeRemoved", "shield").old], [blank, 50]);
  const { edit, key, value } = event("element", "scores");
  assert.deepEqual([edit, key, value], ["added", "packed", -3]);

  const seen = await other.evaluate(async (hero) => {
    await waitFor(() => log.some((event) => event.kind === "call"));
    const { scores, badges, ...rest } = client.read(hero);
    return { ...rest, scores: scores.get("packed"), badges: badges.has(9) };
  }, hero);
  const rest = { moods: ["Angry"], scores: -3, badges: true, "left.grip": 0, gesture: 0 };
  assert.deepEqual(seen, { place: { position: [0, 0] }, kit, ...rest });
  assert.equal(await page.evaluate(() => client.get(globalThis.hero, "secret")), 7);

  await page.evaluate(async () => {
    client.requestAuthority(globalThis.hero);
    await waitFor(() => client.hasAuthority(globalThis.hero));
    client.set(globalThis.hero, "gesture", 4);
    client.send(new Uint8Array(100_000).fill(3));
    await waitFor(() => log.some(({ bytes }) => bytes?.length === 100_000 && bytes.every((own) => own === 3)));
  });
  await other.evaluate((hero) => waitFor(() => client.get(hero, "gesture") === 4), hero);
  await page.close();
  const last = await other.evaluate(() => waitFor(() => log.find((event) => event.kind === "despawned")));
  assert.deepEqual(last, { kind: "despawned", object: hero, type: "Hero" });
  await until("the server has said why", () => server.lines.length > 0);
  assert.deepEqual(server.lines, ["closed by the client: the page was closed"]);
});

test("a mistake throws, names its place, and leaves the client whole", async (t) => {
  const page = await join(await emptyPage(t), await serve(t));
  const messages = await page.evaluate(() => {
    const kit = client.get(hero, "kit");
    const pack = (change) => () => client.call(hero, "pack", { ...kit, ...change });
    const mistakes = [
      () => client.get(hero, "armour"),
      () => client.poses("Bat", "place"),
      () => client.call(hero, "packed", kit),
      pack({ belt: [{ kind: "Weapon", value: { ammo: 1.5, serial: 1 } }] }),
      pack({ belt: Array(3).fill({ kind: "Nothing" }) }),
      pack({ hand: { kind: "Sword" } }),
      pack({ turn: [1, 2, 3] }),
      pack({ hand: { kind: "Key", value: "x".repeat(13) } }),
      () => client.get(5, "kit"),
      () => client.get(hero, undefined),
      () => client.send("text"),
    ];
    const thrown = (mistake) => {
      try {
        return `no error: ${client.frame(mistake)}`;
      } catch (error) {
        return error.message;
      }
    };
    return [...mistakes.map(thrown), String(client.get(0n, "kit")), client.get(hero, "kit").mood];
  });
  assert.deepEqual(messages, [
    "`Hero` has no node `armour`",
    "the server's schema has no type `Bat`",
    "`Hero` has no call from players `packed`",
    "pack.belt[0].value.ammo must be an integer",
    "pack.belt must be an array of at most 2",
    "pack.hand.kind must be one of Nothing, Weapon, Key",
    "pack.turn must be an array of 2 numbers",
    "pack.hand.value must have at most 12 bytes",
    "an object is a bigint, not 5",
    "a name is a string, not undefined",
    "a message is a Uint8Array",
    "undefined",
    "Calm",
  ]);
});

test("a page predicts, is rolled back at a wall, and spawns ahead", async (t) => {
  const page = await join(await emptyPage(t), await serve(t));
  const seen = await page.evaluate(async () => {
    client.simulate({ roundTrip: 200 });
    const [keys, rollbacks, x] = [{ stride: 0, fire: false }, [], (place) => place.position[0]];
    let [replays, lead, key] = [0, 0];
    game.step = () => {
      client.setInput(hero, "keys", keys);
      keys.fire = false;
      rollbacks.push(client.rollback());
      for (const { tick, isReplay } of client.steps()) {
        const { stride, fire } = client.input(hero, "keys");
        const place = { position: [x(client.predicted(hero, "place")) + stride, 0] };
        client.predict(hero, "place", place);
        if (fire) client.predict(client.predictSpawn("Dart", (key = tick)), "place", place);
        replays += isReplay;
      }
      lead = Math.max(lead, x(client.predicted(hero, "place")) - x(client.get(hero, "place")));
    };
    keys.stride = 1;
    const rollback = await waitFor(() => rollbacks.find((own) => own && x(own.mispredicted) > 40));
    keys.stride = 0;
    await waitFor(() => client.pose(hero, "place").position[0] === 40);
    const copy = await waitFor(() => {
      keys.fire = client.predictedSpawns("Dart").length === 0;
      return log.find((event) => event.type === "Dart" && event.predicted === BigInt(key ?? 0));
    });
    return { rollback, replays, lead, dart: client.get(copy.object, "place") };
  });
  assert.deepEqual([seen.rollback.node, seen.rollback.corrected, seen.dart], ["place", ...Array(2).fill({ position: [40, 0] })]);
  assert.ok(seen.replays > 0 && seen.lead >= 5, JSON.stringify([seen.replays, seen.lead]));
});

test("poses come in bulk, between the server's states", async (t) => {
  const page = await join(await emptyPage(t), await serve(t), { eventsAtRenderTime: true });
  const { rows, lag, events } = await page.evaluate(async () => {
    client.watch("Moth", "place");
    await waitFor(() => client.changed("Moth", "place").length === 300);
    const before = await waitFor(() => client.renderTime);
    await waitFor(() => client.renderTime > before + 1000);
    log.length = 0;
    return waitFor(() => {
      const { objects, positions, rotations } = client.poses("Moth", "place");
      const rows = Array.from(objects, (own, at) => [positions[3 * at + 1] - client.get(own, "place").position[1], rotations[4 * at + 3]]);
      const lag = client.get(objects[0], "place").position[0] - positions[0];
      return positions[0] % 0.25 !== 0 && lag > 0 && { rows, lag, events: log.length };
    });
  });
  assert.deepEqual([rows, events], [Array(300).fill([0, 1]), 0], `${lag}`);
});

test("a tab without frames and timers keeps its session, or says why it ends", async (t) => {
  const server = await serve(t);
  const [kept, flooded] = [await emptyPage(t), await emptyPage(t)];
  await join(kept, server);
  await kept.evaluate(() => Array.from({ length: setTimeout(() => {}) }, (_, timer) => clearInterval(timer)));
  await join(flooded, server, { maxEvents: 5000 });
  const x = () => kept.evaluate(() => client.get(client.objects("Moth")[0], "place").position[0]);
  // The server gives a silent player up after 300 ticks, which are 75 metres.
  const start = await x();
  await until("the moths have flown on", async () => (await sleep(500), (await x()) > start + 90));
  await kept.evaluate(() => waitFor(() => client.isConnected && log.length > 50_000));
  await kept.evaluate((x) => waitFor(() => client.poses("Moth", "place").positions[0] > x), start + 90);

  const reason = "the page ran no frame until its limit of events had collected";
  assert.deepEqual(await ending(flooded), { kind: "disconnected", code: "closedByClient", reason });
  assert.deepEqual(server.lines, [`closed by the client: ${reason}`]);
});

test("a join is under the server's origins, token and caps", async (t) => {
  const [page, server, strict] = [await emptyPage(t), await serve(t), await serve(t, "https://example.com")];
  const { url, fingerprint } = server;
  const refused = "JoinError refused: the server refused the join:";
  // The reason must win its race with the end of the connection each time.
  for (let attempt = 0; attempt < 30; attempt++) {
    assert.equal(await failure(page, url, { fingerprint, token: "forged" }), `${refused} unknown ticket`);
  }
  assert.match(await failure(page, url, { token: null }), /^JoinError invalid: `token` is a string or/);
  assert.match(await failure(page, url, { timeout: Infinity }), /^JoinError invalid: `timeout` is a number/);
  assert.equal(
    await failure(page, strict.url, { fingerprint: strict.fingerprint, token: "ticket" }),
    `${refused} the server's web_origins do not list this page's, \`${origin}\``,
  );
  assert.match(await failure(page, url, {}), /^JoinError unreachable: .* does not trust its certificate/);
  assert.match(await failure(page, url, { fingerprint: "abc" }), /^JoinError invalid: a fingerprint is 64 hex digits/);
  assert.match(await failure(page, url.replace("https", "http"), {}), /^JoinError invalid: .*https/);
  assert.match(await failure(page, url, { fingerprint, token: "x".repeat(8193) }), /^JoinError invalid: a token has/);

  const colons = fingerprint.toUpperCase().match(/../g).join(":");
  await join(page, { url, fingerprint: colons }, { token: "ticket".padEnd(8192) });
  await join(await emptyPage(t), server);
  assert.equal(await failure(page, url, { fingerprint, token: "ticket" }), "JoinError full: the server is full");
});

test("a session outlasts a new certificate, and each end gives its reason", async (t) => {
  const server = await serve(t);
  const [page, late] = [await join(await emptyPage(t), server), await emptyPage(t)];
  await say(page, "rotate");
  await page.evaluate(() => waitFor(() => log.some((event) => event.kind === "message")));
  assert.match(await failure(late, server.url, { fingerprint: server.fingerprint }), /unreachable: .* pinned fingerprint/);
  const both = { url: server.url, fingerprint: [server.fingerprint, server.next] };
  await join(late, both);
  await say(page, "kick");
  assert.deepEqual(await ending(page), { kind: "disconnected", code: "closedByServer", reason: "kicked" });
  await late.evaluate(() => client.close("bed time"));
  await until("the server knows both", () => server.lines.length === 2);
  assert.deepEqual(server.lines, ["closed by the server: kicked", "closed by the client: bed time"]);
  await say(await join(page, both), "stop");
  assert.deepEqual(await ending(page), { kind: "disconnected", code: "closedByServer", reason: "closing time" });
});

test("a client that was closed is collected, and a lost module is named", async (t) => {
  const [server, page] = [await serve(t), await emptyPage(t)];
  await page.route("**/*.wasm", (route) => route.fulfill({ body: "<html>" }), { times: 1 });
  assert.match(await failure(page, server.url, {}), /^JoinError invalid: cannot load .* give `load` its address/);
  await page.evaluate(async ({ url, fingerprint }) => {
    const own = await syncgrove.connect(url, { fingerprint, token: "ticket" });
    own.close();
    globalThis.game = new WeakRef(own);
  }, { url: server.url, fingerprint: server.fingerprint });
  await until("it is gone", async () => (await page.requestGC(), page.evaluate(() => !game.deref())));
});

test("a server that is killed times out", async (t) => {
  const server = await serve(t);
  const page = await join(await emptyPage(t), server, { timeout: 4000 });
  server.child.kill("SIGKILL");
  assert.match((await ending(page)).reason, /^the server was silent for too long$|^the session is gone$/);
  assert.match(await failure(page, server.url, { fingerprint: server.fingerprint, timeout: 2000 }), /unreachable: .* no server answers/);
});

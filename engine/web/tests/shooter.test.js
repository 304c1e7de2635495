import assert from "node:assert/strict";
import { test } from "node:test";
import { openPage, start, until } from "./harness.js";

const { TARGET } = process.env;
const [NAME, LINE] = ["<i>Ada</i>", `<img src=x onerror="throw 1"> &amp; héllo`];

async function play(t, bots) {
  const words = ["play", `${TARGET}/web/shooter`, "--port", "0", "--bots", bots, "--json"];
  const { child, first } = await start(t, `${TARGET}/release/syncgrove-bench`, ...words);
  return { child, address: JSON.parse(first).page };
}

async function knock(t, address, name, prepare = async () => {}) {
  const page = await openPage(t, { viewport: { width: 1000, height: 600 } });
  await prepare(page);
  await page.goto(address);
  await page.fill("#name", name);
  await page.click("button");
  return page;
}

const frame = (page) => page.evaluate(async () => (await import("./main.js")).frame);
const figure = async (page, name) => (await frame(page))?.scene.figures.find((own) => own.name === name);
const shows = (page, text) => page.locator("#status", { hasText: text }).waitFor();
const names = async (page) => (await page.locator("#board td:first-child").allTextContents()).sort().join();

async function aimAt(page, [x, y]) {
  const box = await page.locator("#field").boundingBox();
  const scale = Math.min(box.width / 33.2, box.height / 21.2) / 2;
  await page.mouse.move(box.x + box.width / 2 + x * scale, box.y + box.height / 2 + y * scale);
}

test("two pages and a native bot play one game", async (t) => {
  const { child, address } = await play(t, "1");
  const ada = await knock(t, address, NAME);
  await until("Ada and the bot are in", async () => (await names(ada)) === `${NAME},bot 1`);
  const bo = await knock(t, address, "Bo");
  for (const page of [ada, bo]) await until("all are in", async () => (await names(page)) === `${NAME},Bo,bot 1`);
  assert.notEqual((await figure(ada, NAME)).team, (await figure(ada, "Bo")).team);

  await t.test("chat arrives, as text", async () => {
    await ada.keyboard.press("Enter");
    await ada.keyboard.insertText(LINE);
    await ada.keyboard.press("Enter");
    assert.equal(await bo.locator("#lines li").textContent(), NAME + LINE);
    assert.equal(await bo.locator("img, i").count(), 0);
  });

  await t.test("keys move a player, also on the other's screen", async () => {
    assert.ok((await figure(bo, NAME)).at[1] > -17);
    // No wall stands along the top edge.
    for (const page of [ada, bo]) await page.keyboard.down("w");
    await until("Ada is at the top", async () => (await figure(bo, NAME)).at[1] < -19);
  });

  await t.test("a shot scores, and the fallen one gets a kill-cam", async () => {
    await aimAt(ada, [0, -19]);
    await ada.mouse.down();
    await until("Bo sees how Ada did it", async () => {
      await aimAt(ada, (await figure(ada, "Bo")).at);
      return (await bo.textContent("#killer")) === `Kill-cam: as ${NAME} saw it`;
    });
    await ada.mouse.up();
    await until("it counts", async () => (await frame(bo)).board.find((row) => row.name === NAME).kills > 0);
  });

  await t.test("the sliders make the link worse, and the overlay shows it", async () => {
    await ada.fill("#delay", "300");
    await ada.fill("#loss", "10");
    await until("the round trip grows", async () => parseInt(await ada.textContent("#round-trip")) >= 280);
    assert.match(await ada.textContent("#received"), /^[1-9][\d.]* kB\/s$/);
  });

  await t.test("a reload rejoins, as a new player", async () => {
    assert.ok((await frame(bo)).board.find((row) => row.name === "Bo").deaths > 0);
    await bo.reload();
    await until("Bo is back, once", async () => (await names(bo)) === `${NAME},Bo,bot 1`);
    assert.equal((await frame(bo)).board.find((row) => row.isMe).deaths, 0);
  });

  await t.test("a stopped server says so", async () => {
    child.kill("SIGINT");
    for (const page of [ada, bo]) await shows(page, "closed by the server: the server has stopped");
    await until("it has ended", () => child.exitCode !== null);
    await bo.click("button");
    await shows(bo, "the server is not running");
  });
});

test("a join that fails shows its cause", async (t) => {
  const { address } = await play(t, "0");
  const contact = await (await fetch(`${address}/server.json`)).json();
  const json = { ...contact, fingerprint: "ab".repeat(32) };
  const misled = (page) => page.route("**/server.json", (route) => route.fulfill({ json }));
  await shows(await knock(t, address, "Cy", misled), "its certificate does not have the pinned fingerprint");
  await shows(await knock(t, address, "é".repeat(9)), "the server refused the join: a name has 1 to 16 bytes");
  const old = (page) => page.addInitScript(() => delete globalThis.WebTransport);
  await shows(await knock(t, address, "Cy", old), "this browser has no WebTransport");
});

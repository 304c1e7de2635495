// Opens the tool's reports in headless Chromium. `.ci/reports` runs this.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const { CHROMIUM, OUT, TOOL } = process.env;
const HOSTILE = `</script></svg><img src=x onerror="alert(1)">'&amp;\${alert(2)}`;
const EVERY_RUN = ["Tick time by phase", "Bytes by type and node", "Players", "Playback"];

let browser;
before(async () => {
  const args = ["--disable-gpu", "--disable-quic"];
  browser = await chromium.launch({ executablePath: CHROMIUM, args });
});
after(() => browser.close());

const tool = (...words) => execFileSync(TOOL, words, { cwd: OUT, stdio: "pipe" });

/** Writes a report, checks what must hold for every page, and lets `use` try the rest. */
async function withReport(name, words, sections, use = async () => {}) {
  tool(...words, "--report", `${name}.html`);
  const url = pathToFileURL(path.join(OUT, `${name}.html`)).href;
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, offline: true });
  // A request that the page's own policy blocks shows as a message on the console.
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url() === url || problems.push(request.url()));
  page.on("dialog", (dialog) => {
    problems.push(`a dialog: ${dialog.message()}`);
    dialog.dismiss();
  });
  await page.goto(url);

  assert.deepEqual((await page.locator("h2").allTextContents()).sort(), [...sections].sort());
  assert.doesNotMatch(await page.locator("body").innerText(), /\b(NaN|inf|undefined)\b/);
  await use(page);
  for (const [width, colorScheme] of [[1200, "light"], [340, "dark"]]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: path.join(OUT, `${name}-${width}.png`), fullPage: true });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
    assert.deepEqual(await page.locator("svg").evaluateAll(cutOffTexts), []);
  }
  assert.deepEqual(problems, []);
  await page.close();
}

/** Runs in the page. */
function cutOffTexts(charts) {
  return charts.flatMap((chart) => {
    const frame = chart.getBoundingClientRect();
    const isCutOff = (text) => {
      const box = text.getBoundingClientRect();
      const over = [frame.left - box.left, box.right - frame.right];
      return Math.max(...over, frame.top - box.top, box.bottom - frame.bottom) > 3;
    };
    return [...chart.querySelectorAll("text")].filter(isCutOff).map((text) => text.textContent);
  });
}

const pictures = (page) =>
  page.locator("canvas").evaluateAll((all) => all.map((canvas) => canvas.toDataURL()));

test("the scrubber, the zoom and the play button change both pictures", () => {
  const run = "run royale --objects 6000 --moving 2000 --players 4 --ticks 60 --budget 48";
  return withReport("run", run.split(" "), [...EVERY_RUN, "State age by distance"], async (page) => {
    const [scrubber, play] = [page.locator("#scrubber"), page.locator("#play")];
    const first = await pictures(page);
    assert.notEqual(first[0], first[1]);
    for (const [control, value] of [[scrubber, "40"], [page.locator("#zoom"), "2"]]) {
      await control.fill(value);
      (await pictures(page)).forEach((picture, side) => assert.notEqual(picture, first[side]));
      await control.fill("0");
      assert.deepEqual(await pictures(page), first);
    }

    await play.click();
    await page.locator("#clock", { hasText: "2.00 s" }).waitFor();
    assert.deepEqual([await scrubber.inputValue(), await play.textContent()], ["59", "Play"]);
    (await pictures(page)).forEach((picture, side) => assert.notEqual(picture, first[side]));

    // Both clicks are in one task, so that a slow machine cannot reach the end between them.
    const labels = await play.evaluate((button) =>
      [1, 2].map(() => (button.click(), button.textContent)),
    );
    await page.waitForTimeout(200);
    assert.deepEqual([...labels, await scrubber.inputValue()], ["Pause", "Play", "0"]);
  });
});

test("a hostile type name stays text, and resource waits are shown", () => {
  const file = "<b onclick=alert(3)>.toml";
  fs.rmSync(path.join(OUT, file), { force: true });
  tool("init", file);
  const scenario = fs
    .readFileSync(path.join(OUT, file), "utf8")
    .replaceAll('"Monster"', () => JSON.stringify(HOSTILE))
    .replace("count = 500", "count = 500\nload_ms = 300");
  fs.writeFileSync(path.join(OUT, file), scenario);
  const sections = [...EVERY_RUN, "State age by distance", "Resource wait"];
  const words = ["run", file, "--players", "4", "--ticks", "30"];
  return withReport("hostile", words, sections, async (page) => {
    const names = await page.locator("bdi").allTextContents();
    assert.ok(names.includes(HOSTILE) && names.includes(`${HOSTILE} › motion`), names.join("\n"));
    assert.ok((await page.locator("pre").textContent()).includes(`run '${file}' --players`));
    assert.equal(await page.locator("img, [onclick], [onerror]").count(), 0);
    assert.equal(await page.locator("script").count(), 1);
  });
});

test("a replay with --blend shows its error", () => {
  const rows = Array.from({ length: 600 }, (_, row) => {
    const [time, id] = [Math.floor(row / 6) * 0.04, row % 6];
    return [time, id, 4 * id * Math.cos(time + id), 4 * id * Math.sin(time + id), 0].join();
  });
  fs.writeFileSync(path.join(OUT, "circles.csv"), ["time,id,x,y,z", ...rows].join("\n"));
  const words = "replay circles.csv --players 2 --blend predict".split(" ");
  return withReport("blend", words, [...EVERY_RUN, "State age by distance", "Blend error"]);
});

test("handover shows its times", () => {
  const words = "run handover --objects 150 --players 6 --ticks 200".split(" ");
  return withReport("handover", words, [...EVERY_RUN, "Hand-over time"]);
});

test("forty types fit a narrow window", () => {
  const words = "run mixed --objects 400 --moving 200 --players 2 --ticks 20".split(" ");
  return withReport("mixed", words, [...EVERY_RUN, "State age by distance"], (page) =>
    page.locator("details").evaluateAll((all) => all.forEach((list) => (list.open = true))),
  );
});

test("one tick of a world that stands still makes a whole page", () => {
  const words = "run arena --objects 1 --players 1 --moving 0 --ticks 1".split(" ");
  return withReport("still", words, EVERY_RUN, (page) => page.locator("#play").click());
});

test("a sweep has curves for each setting that varies", () => {
  const words = "sweep arena --objects 10,40,200 --players 2,4 --ticks 5".split(" ");
  return withReport("sweep", words, ["Scaling with objects", "Scaling with players", "Runs"]);
});

test("a sweep with --fit-ms says how many players fit", () => {
  const words = "sweep arena --objects 20,40 --players 8 --ticks 5 --fit-ms 5000".split(" ");
  const sections = ["Players that fit", "Scaling with objects", "Scaling with players", "Runs"];
  return withReport("fit", words, sections, async (page) => {
    assert.equal(await page.locator(".tile b").first().textContent(), "8");
  });
});

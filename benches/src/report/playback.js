"use strict";
{
  const element = (id) => document.getElementById(id);
  const film = JSON.parse(element("playback").dataset.film);
  const [scrubber, zoom, play] = ["scrubber", "zoom", "play"].map(element);
  // The numbers in one dot of each kind. The truth comes first, and the copy last.
  const WIDTHS = { unseen: 2, current: 4, behind: 4, missing: 2, gone: 2 };

  function dots(frame, kind) {
    const bytes = new DataView(Uint8Array.from(atob(frame[kind]), (c) => c.charCodeAt(0)).buffer);
    const place = (at) => [bytes.getInt16(at, true), bytes.getInt16(at + 2, true)];
    const size = WIDTHS[kind] * 2;
    return Array.from({ length: bytes.byteLength / size }, (_, index) => ({
      truth: place(index * size),
      copy: place((index + 1) * size - 4),
    }));
  }

  function drawPanel(canvas, frame, kinds) {
    const side = canvas.clientWidth;
    canvas.width = canvas.height = Math.round(side * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    const use = (name) => (pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${name}`));

    // Zooming in closes on the player.
    const factor = 2 ** zoom.valueAsNumber;
    const focus = (frame.eye ?? [0, 0]).map((steps) => steps * (1 - 1 / factor));
    const pixelsPerStep = (side / 2 / film.steps) * factor;
    const pixelsPerMetre = (side / 2 / film.half) * factor;
    const pixel = ([x, y]) => [
      side / 2 + (x - focus[0]) * pixelsPerStep,
      side / 2 - (y - focus[1]) * pixelsPerStep,
    ];
    const circle = (place, radius) => {
      const [x, y] = pixel(place);
      pen.moveTo(x + radius, y);
      pen.arc(x, y, radius, 0, 2 * Math.PI);
    };

    const count = Object.values(kinds).flat().length;
    const radius = Math.min(4, Math.max(1.3, (side * factor) / Math.sqrt(count + 1) / 7));
    const isReplica = canvas.id === "replica";
    for (const [kind, all] of Object.entries(kinds)) {
      if (kind === (isReplica ? "unseen" : "gone")) continue;
      use(isReplica || kind === "unseen" ? kind : "truth");
      pen.beginPath();
      all.forEach((dot) => circle(isReplica ? dot.copy : dot.truth, radius));
      if (isReplica && kind === "missing") pen.stroke();
      else pen.fill();
    }
    if (isReplica) {
      use("behind");
      pen.beginPath();
      for (const dot of kinds.behind) {
        pen.moveTo(...pixel(dot.copy));
        pen.lineTo(...pixel(dot.truth));
      }
      pen.stroke();
    }

    use("ink");
    if (frame.eye) {
      pen.beginPath();
      circle(frame.eye, 7);
      if (film.radius) circle(frame.eye, film.radius * pixelsPerMetre);
      pen.stroke();
    }
    const room = side / 4 / pixelsPerMetre;
    const decade = 10 ** Math.floor(Math.log10(room));
    const metres = decade * ([5, 2].find((digit) => digit * decade <= room) ?? 1);
    const length = metres * pixelsPerMetre;
    use("card");
    pen.fillRect(0, side - 32, Math.max(length, 44) + 16, 32);
    use("ink");
    pen.fillRect(8, side - 10, length, 2);
    pen.font = "12px system-ui, sans-serif";
    pen.fillText(`${Number(metres.toPrecision(1)).toLocaleString("en")} m`, 8, side - 15);
  }

  function draw() {
    const frame = film.frames[scrubber.valueAsNumber];
    const kinds = Object.fromEntries(Object.keys(WIDTHS).map((kind) => [kind, dots(frame, kind)]));
    for (const kind in kinds) element(kind).textContent = kinds[kind].length.toLocaleString("en");
    element("furthest").textContent = `${frame.furthest} m`;
    element("clock").textContent = `${frame.seconds.toFixed(2)} s`;
    element("whose").textContent = `Player ${frame.player}'s replica`;
    for (const id of ["truth", "replica"]) drawPanel(element(id), frame, kinds);
  }

  let request = null;

  function pause() {
    cancelAnimationFrame(request);
    request = null;
    play.textContent = "Play";
  }

  // Plays at the speed of the run's own clock.
  function start() {
    const last = film.frames.length - 1;
    if (scrubber.valueAsNumber === last) scrubber.value = 0;
    const origin = performance.now() - film.frames[scrubber.valueAsNumber].seconds * 1000;
    play.textContent = "Pause";
    const step = () => {
      const seconds = (performance.now() - origin) / 1000;
      const due = film.frames.findLastIndex((frame) => frame.seconds <= seconds);
      if (due > scrubber.valueAsNumber) {
        scrubber.value = due;
        draw();
      }
      if (due === last) pause();
      else request = requestAnimationFrame(step);
    };
    draw();
    step();
  }

  play.addEventListener("click", () => (request === null ? start() : pause()));
  scrubber.addEventListener("input", pause);
  for (const input of [scrubber, zoom]) input.addEventListener("input", draw);
  addEventListener("resize", draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  draw();
}

// One WebTransport session, as `WebClient` uses it.

/** The datagrams that the browser holds in each direction. Its own limit would drop most of a tick. */
const QUEUED_DATAGRAMS = 1024;
const TIMER_MILLIS = 50;

/** @returns {boolean} */
export function isSupported() {
  return "WebTransport" in globalThis;
}

/**
 * @param {string} fingerprint
 * @returns {WebTransportHash}
 */
function toHash(fingerprint) {
  const digits = fingerprint.trim().replaceAll(":", "");
  if (!/^[0-9a-f]{64}$/i.test(digits)) {
    throw new Error(`a fingerprint is 64 hex digits, not \`${fingerprint}\``);
  }
  const bytes = Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
  return { algorithm: "sha-256", value: bytes };
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function textOf(error) {
  return error instanceof Error ? error.message : String(error);
}

export class Transport {
  /**
   * Dropped at the end. Its errors hold the stack of whoever closed it, which leads back to the wasm
   * module's objects, and no garbage collector sees a cycle through that.
   * @type {WebTransport | undefined}
   */
  #session;
  /** @type {WritableStreamDefaultWriter<Uint8Array> | undefined} */
  #writer;
  /** @type {ReturnType<typeof setInterval> | undefined} */
  #timer;
  #delayMillis = 0;
  #loss = 0;
  hasOpened = false;

  /**
   * @param {string} url
   * @param {string[]} fingerprints
   */
  constructor(url, fingerprints) {
    try {
      const pins = fingerprints.length > 0 && { serverCertificateHashes: fingerprints.map(toHash) };
      this.#session = new WebTransport(url, { congestionControl: "low-latency", ...pins });
    } catch (error) {
      throw textOf(error);
    }
  }

  /**
   * @param {Uint8Array} token It is a view of the module's memory, and so is copied at once.
   * @param {(datagram: Uint8Array) => void} onDatagram
   * @param {() => void} onTimer
   * @param {(code: number | undefined, text: string) => void} onEnd A failure has no code.
   */
  start(token, onDatagram, onTimer, onEnd) {
    const session = /** @type {WebTransport} */ (this.#session);
    this.#timer = setInterval(onTimer, TIMER_MILLIS);
    // Whatever breaks a stream also ends the session, which has the better reason.
    this.#run(session, token.slice(), onDatagram).catch(() => undefined);
    void session.closed
      .then(
        (info) => onEnd(info.closeCode ?? 0, info.reason ?? ""),
        (error) => onEnd(undefined, textOf(error)),
      )
      .finally(() => this.#release());
  }

  /** @returns {void} */
  #release() {
    clearInterval(this.#timer);
    this.#session = this.#writer = undefined;
  }

  /**
   * @param {WebTransport} session
   * @param {Uint8Array} token
   * @param {(datagram: Uint8Array) => void} onDatagram
   * @returns {Promise<void>}
   */
  async #run(session, token, onDatagram) {
    /** @type {WebTransportDatagramDuplexStream & { createWritable?: () => WritableStream }} */
    const datagrams = session.datagrams;
    datagrams.incomingHighWaterMark = datagrams.outgoingHighWaterMark = QUEUED_DATAGRAMS;
    await session.ready;
    this.hasOpened = true;
    const stream = (await session.createBidirectionalStream()).writable.getWriter();
    await stream.write(token);
    stream.close().catch(() => undefined);
    if (!this.#session) return;
    // Safari has only the first, and older browsers only the second.
    this.#writer = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();

    /** @type {ReadableStreamDefaultReader<Uint8Array>} */
    const reader = datagrams.readable.getReader();
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      this.#pass(next.value, onDatagram);
    }
  }

  /**
   * @param {Uint8Array} datagram
   * @param {(datagram: Uint8Array) => void} deliver
   */
  #pass(datagram, deliver) {
    if (this.#loss > 0 && Math.random() < this.#loss) return;
    // A hidden page's timers may wait for a minute.
    if (this.#delayMillis > 0 && !globalThis.document?.hidden) {
      setTimeout(deliver, this.#delayMillis, datagram);
    } else {
      deliver(datagram);
    }
  }

  /** @returns {number} */
  get datagramBytes() {
    return (this.#writer && this.#session?.datagrams.maxDatagramSize) ?? 0;
  }

  /** @param {Uint8Array} datagram */
  send(datagram) {
    this.#pass(datagram.slice(), (own) => {
      // The engine takes one that is dropped here for lost.
      if ((this.#writer?.desiredSize ?? 0) > 0) this.#writer?.write(own).catch(() => undefined);
    });
  }

  /**
   * @param {number} delayMillis
   * @param {number} loss
   */
  simulate(delayMillis, loss) {
    [this.#delayMillis, this.#loss] = [delayMillis, loss];
  }

  /** @param {string} reason */
  close(reason) {
    this.#session?.close({ closeCode: 0, reason });
    this.#release();
  }
}

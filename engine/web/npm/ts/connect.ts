import init, { Session } from "../wasm/client.js";
import { Client } from "./client.js";
import type { AnySchema } from "./schema.js";

const JOIN_POLL_MILLIS = 10;

export interface ConnectOptions {
  /** The 64 hex digits of a short-lived certificate, or of several. Without any, the browser checks it. */
  fingerprint?: string | string[];
  /** Up to 8 KiB for the server's game. They are sent only to a server that is trusted. */
  token?: string | Uint8Array;
  /** A server that is silent for this many milliseconds is given up. The default is 10,000. */
  timeout?: number;
  /** A page that collects this many events without a frame ends its session. The default is 262,144. */
  maxEvents?: number;
  /** Holds each event back until the poses on screen have reached it. */
  eventsAtRenderTime?: boolean;
}

/** Why a page was not let in. Its message is fit to show. */
export class JoinError extends Error {
  override name = "JoinError";

  constructor(
    readonly code: "unsupported" | "invalid" | "unreachable" | "refused" | "full",
    message: string,
  ) {
    super(message);
  }
}

let loading: Promise<unknown> | undefined;

/** Loads the wasm module. `connect` does that, so call it only to start early or to name another source. */
export async function load(source?: string | URL | BufferSource): Promise<void> {
  loading ??= init(source === undefined ? undefined : { module_or_path: source }).catch((error: unknown) => {
    loading = undefined;
    const advice = "if a bundler has lost the file, give `load` its address";
    throw new JoinError("invalid", `cannot load syncgrove's client_bg.wasm: ${advice} (${String(error)})`);
  });
  await loading;
}

/** Joins a server like `https://game.example.com:7777`, or rejects with a `JoinError`. */
export async function connect<Schema extends AnySchema = AnySchema>(
  url: string,
  options: ConnectOptions = {},
): Promise<Client<Schema>> {
  const { fingerprint = [], token = "", timeout = 10_000, maxEvents = 1 << 18 } = options;
  const bytes = typeof token === "string" ? new TextEncoder().encode(token) : token;
  if (!(bytes instanceof Uint8Array)) throw new JoinError("invalid", "`token` is a string or a Uint8Array");
  for (const [name, value] of Object.entries({ timeout, maxEvents })) {
    if (!(value >= 1 && value < 2 ** 32)) throw new JoinError("invalid", `\`${name}\` is a number from 1 to 2^32`);
  }
  await load();
  let session: Session | undefined;
  try {
    session = new Session(String(url), [fingerprint].flat().map(String), bytes, timeout, maxEvents, options.eventsAtRenderTime ?? false);
    for (;;) {
      const player = session.follow_join();
      if (player !== undefined) return new Client(session, player);
      await new Promise((resolve) => setTimeout(resolve, JOIN_POLL_MILLIS));
    }
  } catch (thrown) {
    session?.free();
    const { code = "invalid", message } = thrown as Partial<JoinError>;
    throw new JoinError(code, message ?? String(thrown));
  }
}

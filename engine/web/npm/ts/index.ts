export type { Client } from "./client.js";
export { connect, JoinError, load } from "./connect.js";
export type { ConnectOptions } from "./connect.js";
export type * from "./events.js";
export type * from "./schema.js";

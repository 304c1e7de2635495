import type { AnySchema, ElementOf, KeyOf, Name, ObjectId, TypeSchema } from "./schema.js";

/** What concerns no object. */
export type SessionEvent =
  /** The session is over. The objects stay readable as they last were. */
  | { kind: "disconnected"; code: "closedByServer" | "closedByClient" | "timedOut" | "failed"; reason: string }
  /** Every object that was in scope at the start has arrived. */
  | { kind: "synced" }
  | { kind: "message"; bytes: Uint8Array }
  /** An object waits for this archetype, level or resource. Load it, and call `resourceReady`. */
  | { kind: "resourceNeeded"; path: string }
  /** An object that was placed in a level no longer exists. */
  | { kind: "destroyed"; path: string }
  /** The object will not be spawned in this stay in the scope. */
  | { kind: "spawnCancelled"; object: ObjectId }
  /** A predicted spawn has ended without a copy from the server. */
  | { kind: "spawnRefused"; object: ObjectId; key: bigint };

type NodeEvent<Nodes> = {
  [Node in Name<Nodes>]: {
    kind: "changed" | "nodeAdded" | "nodeRemoved";
    node: Node;
    tick: number;
    /** The value before. `get` reads the new one. */
    old: Nodes[Node] | undefined;
  };
}[Name<Nodes>];

type ElementEvent<Collections> = {
  [Collection in Name<Collections>]: {
    kind: "element";
    collection: Collection;
    edit: "added" | "changed" | "moved" | "removed";
    key: KeyOf<Collections[Collection]>;
    /** In a list, the key of the element that an added or moved one follows. The first has none. */
    after: bigint | undefined;
    /** The newest value, if the element is still there. */
    value: ElementOf<Collections[Collection]> | undefined;
    old: ElementOf<Collections[Collection]> | undefined;
  };
}[Name<Collections>];

type CallEvent<Calls> = { [Call in Name<Calls>]: { kind: "call"; call: Call; args: Calls[Call] } }[Name<Calls>];

/** For each object the order is: `spawned`, then changes and calls, then `despawned`. */
export type ObjectEvent<Type extends TypeSchema> =
  /** `predicted` is the key of the predicted spawn that it is the server's copy of. */
  | { kind: "spawned"; predicted: bigint | undefined }
  /** The object can no longer be read. */
  | { kind: "despawned" }
  | NodeEvent<Type["nodes"]>
  | ElementEvent<Type["collections"]>
  | CallEvent<Type["serverCalls"]>
  | { kind: "ownershipChanged"; isOwner: boolean }
  | { kind: "parentChanged"; parent: ObjectId | undefined; before: ObjectId | undefined }
  | { kind: "referenceResolved" | "referenceBroken"; node: Name<Type["nodes"] & Type["collections"]>; target: ObjectId }
  | { kind: "resourcesReady" | "authorityGained" | "authorityLost" }
  | { kind: "writeOverruled"; isRejected: boolean };

/** What a game is told. Test `kind`, and then `type` and `node`, `collection` or `call`. */
export type ClientEvent<Schema extends AnySchema = AnySchema> =
  | SessionEvent
  | { [Type in Name<Schema>]: { object: ObjectId<Type>; type: Type } & ObjectEvent<Schema[Type]> }[Name<Schema>];

/** One tick for the game to simulate. */
export interface Step {
  tick: number;
  /** It was simulated before a rollback, so its sounds and effects have been played. */
  isReplay: boolean;
}

/** The first prediction that the server has proved wrong. */
export interface Rollback {
  object: ObjectId;
  node: string;
  /** Every predicted node is as it was after this tick. */
  tick: number;
  replayedTicks: number;
  mispredicted: unknown;
  corrected: unknown;
}

/** The figures of the link. Bytes are those of the datagrams alone. */
export interface Stats {
  /** In milliseconds, and smoothed. */
  roundTrip: number | undefined;
  bytesReceived: number;
  bytesSent: number;
  /** Of the messages and calls that the server has not confirmed. */
  queueBytes: number;
}

import type { Session } from "../wasm/client.js";
import type { ClientEvent, Rollback, Stats, Step } from "./events.js";
import type { AnySchema, ElementOf, KeyOf, Members, Name, ObjectId, ObjectIds, Pose, Poses } from "./schema.js";

// The module's glue trusts its arguments' types, and a page in plain JavaScript may get them wrong.

function id(object: ObjectId): bigint {
  if (typeof object !== "bigint") throw new TypeError(`an object is a bigint, not ${String(object)}`);
  return object;
}

function text(name: string): string {
  if (typeof name !== "string") throw new TypeError(`a name is a string, not ${String(name)}`);
  return name;
}

/**
 * One player's copy of the world, for one session. To reconnect, call `connect` again.
 *
 * An object that is not there reads as `undefined`. A wrong name, or a value of the wrong form, throws and
 * changes nothing. A number outside its range is clamped.
 */
export class Client<S extends AnySchema = AnySchema> {
  readonly #session: Session;
  /** The id under which the server knows this client. */
  readonly player: bigint;

  /** @internal */
  constructor(session: Session, player: bigint) {
    [this.#session, this.player] = [session, player];
  }

  /** Runs one frame of the game, in which the clock stands still, and then sends what it has queued. */
  frame<Result>(run: () => Result): Result {
    this.#session.begin_frame();
    try {
      return run();
    } finally {
      this.#session.end_frame();
    }
  }

  /** Takes the events that have collected. Take them all in each frame. */
  *events(): Generator<ClientEvent<S>, void> {
    for (let event; (event = this.#session.poll_event()); ) yield event;
  }

  /** Ends the session at once, and tells the server why. Messages and calls that are still queued are lost. */
  close(reason = "the player has left"): void {
    this.#session.close(text(reason));
  }

  get isConnected(): boolean {
    return this.#session.is_connected();
  }

  get stats(): Stats {
    return this.#session.stats();
  }

  /** The server's ticks per second. */
  get tickRate(): number {
    return this.#session.tick_rate();
  }

  /** What the server's clock reads, in milliseconds. */
  get serverTime(): number {
    return this.#session.server_time();
  }

  /** The moment on that clock which interpolated poses show. */
  get renderTime(): number {
    return this.#session.render_time();
  }

  /** Makes the link worse, to try a game on it. It adds `roundTrip` milliseconds, and drops the share `loss` each way. */
  simulate({ roundTrip = 0, loss = 0 }: { roundTrip?: number; loss?: number }): void {
    this.#session.simulate(roundTrip, loss);
  }

  objects<T extends Name<S>>(type: T): ObjectIds<T> {
    return this.#session.objects(text(type)) as unknown as ObjectIds<T>;
  }

  typeOf(object: ObjectId): Name<S> | undefined {
    return this.#session.type_of(id(object));
  }

  /** Whether the object is there, and of this type. It gives a reference its type. */
  is<T extends Name<S>>(object: ObjectId | null | undefined, type: T): object is ObjectId<T> {
    return typeof object === "bigint" && this.typeOf(object) === type;
  }

  isOwner(object: ObjectId): boolean {
    return this.#session.is_owner(id(object));
  }

  parent(object: ObjectId): ObjectId | undefined {
    return this.#session.parent(id(object)) as ObjectId | undefined;
  }

  subObjects(object: ObjectId): ObjectIds {
    return this.#session.sub_objects(id(object)) as unknown as ObjectIds;
  }

  /** The path of the object's archetype. */
  archetype(object: ObjectId): string | undefined {
    return this.#session.archetype(id(object));
  }

  /** The newest value of a node or a collection. `undefined` if it is removed, or hidden from this player. */
  get<T extends Name<S>, N extends Name<Members<S[T]>>>(object: ObjectId<T>, node: N): Members<S[T]>[N] | undefined {
    return this.#session.get(id(object), text(node));
  }

  /** All that `get` has for an object. */
  read<T extends Name<S>>(object: ObjectId<T>): Partial<Members<S[T]>> | undefined {
    return this.#session.read(id(object));
  }

  /** A collection's elements in order, with the keys that its events name. */
  entries<T extends Name<S>, N extends Name<S[T]["collections"]>>(
    object: ObjectId<T>,
    collection: N,
  ): [KeyOf<S[T]["collections"][N]>, ElementOf<S[T]["collections"][N]>][] | undefined {
    return this.#session.entries(id(object), text(collection));
  }

  /** From now on this node raises no `changed` events, which is much faster. `changed` lists its objects. */
  watch<T extends Name<S>>(type: T, node: Name<S[T]["nodes"]>): void {
    this.#session.watch(text(type), text(node));
  }

  /** The objects whose watched node has changed since the last call. */
  changed<T extends Name<S>>(type: T, node: Name<S[T]["nodes"]>): ObjectIds<T> {
    return this.#session.changed(text(type), text(node)) as unknown as ObjectIds<T>;
  }

  /** Where to show a node with a position, a velocity or a rotation. */
  pose<T extends Name<S>>(object: ObjectId<T>, node: Name<S[T]["nodes"]>): Pose | undefined {
    return this.#session.pose(id(object), text(node));
  }

  /** The same for every object of a type. A predicted spawn is there in the place of its copy. */
  poses<T extends Name<S>>(type: T, node: Name<S[T]["nodes"]>): Poses<T> {
    return this.#session.poses(text(type), text(node));
  }

  /** A node's value at the moment that its pose shows. */
  blended<T extends Name<S>, N extends Name<S[T]["nodes"]>>(object: ObjectId<T>, node: N): S[T]["nodes"][N] | undefined {
    return this.#session.blended(id(object), text(node));
  }

  /** Which moment the poses show: of one object, or of all others. The default is `interpolate`. */
  setBlendMode(mode: "none" | "interpolate" | "predict" | "precise", object?: ObjectId): void {
    this.#session.set_blend_mode(text(mode), object === undefined ? undefined : id(object));
  }

  /** Queues a message for the server's game. */
  send(bytes: Uint8Array, { reliable = true }: { reliable?: boolean } = {}): void {
    if (!(bytes instanceof Uint8Array)) throw new TypeError("a message is a Uint8Array");
    this.#session.send(bytes, reliable);
  }

  /** Makes a call to the server. One without arguments takes `null`. */
  call<T extends Name<S>, N extends Name<S[T]["playerCalls"]>>(object: ObjectId<T>, call: N, args: S[T]["playerCalls"][N]): void {
    this.#session.call(id(object), text(call), args);
  }

  /** Sets what the player does with an object that it owns. Call it before the frame's `steps`. */
  setInput<T extends Name<S>, N extends Name<S[T]["inputs"]>>(object: ObjectId<T>, input: N, value: S[T]["inputs"][N]): void {
    this.#session.set_input(id(object), text(input), value);
  }

  /** The input of the step's tick, as the server will have it. */
  input<T extends Name<S>, N extends Name<S[T]["inputs"]>>(object: ObjectId<T>, input: N): S[T]["inputs"][N] | undefined {
    return this.#session.input(id(object), text(input));
  }

  /** Has each input take effect this many ticks after it is set, up to 32. */
  setInputDelay(ticks: number): void {
    this.#session.set_input_delay(ticks);
  }

  /** Compares the predictions with the server's states. If one was wrong, `steps` gives its ticks again. */
  rollback(): Rollback | undefined {
    return this.#session.rollback();
  }

  /** The ticks to simulate in this frame. Inputs are sent for these, so take them also if you predict nothing. */
  *steps(): Generator<Step, void> {
    for (let step; (step = this.#session.next_tick()); ) yield step;
  }

  /** A node's newest prediction. For one that is not predicted it is the server's newest value. */
  predicted<T extends Name<S>, N extends Name<S[T]["nodes"]>>(object: ObjectId<T>, node: N): S[T]["nodes"][N] | undefined {
    return this.#session.predicted(id(object), text(node));
  }

  /** Gives a node its value for the step's tick, rounded as the server will round it. */
  predict<T extends Name<S>, N extends Name<S[T]["nodes"]>>(object: ObjectId<T>, node: N, value: S[T]["nodes"][N]): void {
    this.#session.predict(id(object), text(node), value);
  }

  /** Leaves an object's nodes to the server again. */
  stopPredicting(object: ObjectId): void {
    this.#session.stop_predicting(id(object));
  }

  /** Spawns an object in the step's tick, ahead of the server's spawn with the same key. `predict` writes its nodes. */
  predictSpawn<T extends Name<S>>(type: T, key: number | bigint): ObjectId<T> {
    return this.#session.predict_spawn(text(type), BigInt(key)) as ObjectId<T>;
  }

  /** Ends a predicted spawn in the step's tick, for good. */
  predictDespawn(object: ObjectId): void {
    this.#session.predict_despawn(id(object));
  }

  /** The predicted spawns that exist in the step's tick, oldest first. */
  predictedSpawns<T extends Name<S>>(type: T): ObjectIds<T> {
    return this.#session.predicted_spawns(text(type)) as unknown as ObjectIds<T>;
  }

  /** Whether this client writes the object's client-writable units. */
  hasAuthority(object: ObjectId): boolean {
    return this.#session.has_authority(id(object));
  }

  requestAuthority(object: ObjectId): void {
    this.#session.request_authority(id(object));
  }

  releaseAuthority(object: ObjectId): void {
    this.#session.release_authority(id(object));
  }

  /** Writes a node that this client has authority over. */
  set<T extends Name<S>, N extends Name<S[T]["nodes"]>>(object: ObjectId<T>, node: N, value: S[T]["nodes"][N]): void {
    this.#session.set(id(object), text(node), value);
  }

  /** Like `set`, but other clients snap to the value and do not glide there. */
  teleport<T extends Name<S>, N extends Name<S[T]["nodes"]>>(object: ObjectId<T>, node: N, value: S[T]["nodes"][N]): void {
    this.#session.teleport(id(object), text(node), value);
  }

  /** Takes a removable node from an object that this client has authority over. */
  removeNode<T extends Name<S>>(object: ObjectId<T>, node: Name<S[T]["nodes"]>): void {
    this.#session.remove_node(id(object), text(node));
  }

  /** Says that an archetype, a level or a resource is loaded, so that the objects which need it spawn. */
  resourceReady(path: string): void {
    this.#session.resource_ready(text(path));
  }

  /** Says that it cannot be loaded. The objects that wait for it are cancelled. */
  resourceFailed(path: string): void {
    this.#session.resource_failed(text(path));
  }

  resourceUnloaded(path: string): void {
    this.#session.resource_unloaded(text(path));
  }
}

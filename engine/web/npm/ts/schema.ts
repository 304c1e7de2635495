/** One object type, as `syncgrove types` writes it. Each member maps names to values. */
export interface TypeSchema {
  nodes: Record<string, unknown>;
  collections: Record<string, unknown>;
  serverCalls: Record<string, unknown>;
  playerCalls: Record<string, unknown>;
  inputs: Record<string, unknown>;
}

/** A game's types by name. Without generated types, every name goes and every value is `unknown`. */
export type AnySchema = Record<string, TypeSchema>;

/** The names in a schema, or in one of its parts. */
export type Name<Part> = keyof Part & string;

/** All that can be read of an object. */
export type Members<Type extends TypeSchema> = Type["nodes"] & Type["collections"];

/** The key of a collection's elements. A list has keys too, which stay when an element moves. */
export type KeyOf<Collection> = Collection extends unknown[]
  ? bigint
  : Collection extends Map<infer Key, unknown> | Set<infer Key>
    ? Key
    : unknown;

/** A collection's element. That of a set is `null`. */
export type ElementOf<Collection> = Collection extends (infer Element)[] | Map<unknown, infer Element>
  ? Element
  : Collection extends Set<unknown>
    ? null
    : unknown;

declare const objectType: unique symbol;

/** An object's id, which is the same on every peer. It is a `bigint`, and so a good key for a `Map`. */
export type ObjectId<Type extends string = string> = bigint & { readonly [objectType]: Type };

/** A `BigUint64Array` of ids. */
export type ObjectIds<Type extends string = string> = ArrayLike<ObjectId<Type>> & Iterable<ObjectId<Type>>;

/** Where to show an object, in metres and seconds. What its node lacks is zero, or the identity. */
export interface Pose {
  position: [number, number, number];
  velocity: [number, number, number];
  /** A unit quaternion: x, y, z and w. */
  rotation: [number, number, number, number];
}

/** The poses of many objects. The arrays are the caller's to keep. */
export interface Poses<Type extends string = string> {
  objects: ObjectIds<Type>;
  /** Three numbers for each object. */
  positions: Float64Array;
  /** Three numbers for each object. */
  velocities: Float64Array;
  /** Four numbers for each object. */
  rotations: Float64Array;
}

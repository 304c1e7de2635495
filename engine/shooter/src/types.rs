//! What is replicated.

use std::collections::BTreeMap;

use glam::Vec2;
use syncgrove::{ObjectId, ObjectType, PlayerId, Schema, SyncData, SyncTree, Tick};

/// The type of the [`Arena`].
pub const ARENA: ObjectType = ObjectType(1);
/// That of a [`Soldier`].
pub const SOLDIER: ObjectType = ObjectType(2);
/// That of a [`Rocket`].
pub const ROCKET: ObjectType = ObjectType(3);
/// That of a [`Jeep`].
pub const JEEP: ObjectType = ObjectType(4);
/// That of a [`Pickup`].
pub const PICKUP: ObjectType = ObjectType(5);

/// The most players in a game.
pub const MAX_PLAYERS: u32 = 256;
/// The longest name.
pub const NAME_BYTES: u32 = 16;
/// The longest line of chat.
pub const LINE_BYTES: u32 = 120;
/// The items that a soldier can carry.
pub const POCKETS: u32 = 3;

/// All of the types.
pub fn schema() -> Schema {
    let builder = (Schema::builder().register::<Arena>(ARENA.0))
        .register::<Soldier>(SOLDIER.0)
        .register::<Rocket>(ROCKET.0)
        .register::<Jeep>(JEEP.0)
        .register::<Pickup>(PICKUP.0);
    builder.build().expect("the ranges are valid")
}

/// What a player's hands do in one tick.
#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Controls {
    /// Where to go.
    #[sync(range = -1..=1, step = 0.125)]
    pub stick: Vec2,
    /// Where to shoot, in radians.
    #[sync(angle, bits = 12)]
    pub aim: f32,
    /// The pocket whose item is in the hand.
    #[sync(range = 0..=2)]
    pub pocket: u8,
    /// Uses that item for as long as it is held.
    pub trigger: bool,
    /// Gets into a jeep, or out. Repeated by a guess, it would undo itself.
    #[sync(one_off)]
    pub board: bool,
}

/// How something moves.
#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// In metres.
    #[sync(position, range = -64..=64, step = 1.0 / 512.0)]
    pub position: Vec2,
    /// In metres per second.
    #[sync(velocity, range = -48..=48, step = 1.0 / 32.0)]
    pub velocity: Vec2,
}

/// What everyone sees of a soldier, and so what shots are judged by.
#[derive(SyncData, Clone, Copy, Debug, Default, PartialEq)]
pub struct Body {
    /// Where it is.
    pub motion: Motion,
    /// Where it looks.
    #[sync(angle, bits = 8)]
    pub aim: f32,
    /// It does nothing, and cannot be hit.
    pub is_down: bool,
}

/// What a pocket holds.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub enum Item {
    /// Hits at once.
    Rifle,
    /// Fires this many more rockets.
    Launcher(#[sync(range = 0..=7)] u8),
    /// Heals once.
    Medkit,
}

/// The rest of what the step function reads and writes.
#[derive(SyncData, Clone, Debug, Default, PartialEq)]
pub struct Gear {
    /// The inventory.
    #[sync(max_len = POCKETS)]
    pub items: Vec<Item>,
    /// The ticks until the hands are free.
    pub busy: u8,
    /// What it drives.
    pub jeep: Option<ObjectId>,
    /// When it goes down, after a fatal hit.
    pub falls_at: Option<Tick>,
}

/// A place on the map.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub struct Spot(#[sync(range = -64..=64, step = 0.0625)] pub Vec2);

/// A player's character.
#[derive(SyncTree, Clone, Debug)]
#[sync(input(id = 1, name = CONTROLS, args = Controls))]
#[sync(call(id = 2, name = TRACER, args = Spot, unreliable))]
#[sync(call(id = 3, name = WATCH, args = (), from = owner))]
pub struct Soldier {
    /// Whose it is.
    #[sync(id = 1, init_only)]
    pub player: PlayerId,
    /// 0 or 1.
    #[sync(id = 2, init_only, range = 0..=1)]
    pub team: u8,
    /// The server keeps its last second.
    #[sync(id = 3, rewind)]
    pub body: Body,
    /// Only its owner needs this, to predict.
    #[sync(id = 4, owner_only)]
    pub gear: Gear,
    /// Only its team knows.
    #[sync(id = 5, group_only, range = 0..=100)]
    pub health: u8,
}

/// It flies until it hits something.
#[derive(SyncTree, Clone, Copy, Debug)]
pub struct Rocket {
    /// Where it is.
    #[sync(id = 1, smooth)]
    pub motion: Motion,
}

/// It stands until a soldier gets in.
#[derive(SyncTree, Clone, Copy, Debug)]
pub struct Jeep {
    /// Where it is.
    #[sync(id = 1, smooth)]
    pub motion: Motion,
}

/// An item on the ground.
#[derive(SyncTree, Clone, Copy, Debug)]
pub struct Pickup {
    /// Where it lies.
    #[sync(id = 1, init_only)]
    pub spot: Spot,
    /// What it is.
    #[sync(id = 2, init_only)]
    pub item: Item,
}

/// A row of the scoreboard.
#[derive(SyncData, Clone, Debug, Default, PartialEq)]
pub struct Score {
    /// The player's own choice.
    #[sync(max_len = NAME_BYTES)]
    pub name: String,
    /// In this round.
    pub kills: u16,
    /// In this round.
    pub deaths: u16,
}

/// A line of chat.
#[derive(SyncData, Clone, Debug, PartialEq)]
pub struct Line(#[sync(max_len = LINE_BYTES)] pub String);

/// The one object that stands for the game itself.
#[derive(SyncTree, Clone, Debug, Default)]
#[sync(call(id = 1, name = SAY, args = Line, from = any_player))]
#[sync(call(id = 2, name = HEAR, args = (PlayerId, Line)))]
#[sync(call(id = 3, name = BLAST, args = Spot, unreliable))]
pub struct Arena {
    /// It decides the map.
    #[sync(id = 1)]
    pub round: u16,
    /// The scoreboard.
    #[sync(id = 2, map, max_len = MAX_PLAYERS)]
    pub scores: BTreeMap<PlayerId, Score>,
}

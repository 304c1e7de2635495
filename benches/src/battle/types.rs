//! The battle's object types: soldiers and eleven other movers, scenery, weapons and projectiles.

use std::collections::BTreeMap;

use syncgrove::{
    Client, Error, ObjectId, ObjectType, Schema, Server, SyncData, SyncTree, Value, Writer,
};

use crate::check::holds_node;
use crate::mixed::parts::*;
use crate::object::{Motion, OBJECT_TYPE};
use crate::workload::{self, POSITION_STEP, XY_RANGE, Z_RANGE};

const SOLDIER: ObjectType = ObjectType(2);
const RIFLE: ObjectType = ObjectType(3);
const ROUND: ObjectType = ObjectType(4);
/// The type of the first entry of [`MOVERS`].
const FIRST_MOVER: u16 = 10;

pub(super) const POCKETS: u64 = 12;

/// What a player's hands did in one tick.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub(super) struct Input {
    pub sequence: u16,
    #[sync(range = -1..=1, step = 1.0 / 127.0)]
    pub stick: [f32; 2],
    pub yaw: u16,
    #[sync(one_off)]
    pub buttons: u8,
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub(super) struct Shot {
    pub yaw: u16,
    pub spread_seed: u8,
}

/// What only the owner needs, to reconcile its prediction.
#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub(super) struct Vitals {
    pub last_input: u16,
    #[sync(range = 0..=1000)]
    pub stamina: u16,
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub(super) struct Item {
    #[sync(range = 0..=499)]
    pub kind: u16,
    pub count: u8,
}

#[derive(SyncTree)]
#[sync(
    input(id = 1, name = STEER, args = Input),
    call(id = 2, name = FIRE, args = Shot, unreliable)
)]
pub(super) struct Soldier {
    #[sync(id = 1, init_only)]
    pub identity: Named,
    #[sync(id = 2, smooth, rewind)]
    pub motion: Motion,
    #[sync(id = 3)]
    pub state: Health,
    #[sync(id = 4, owner_only)]
    pub vitals: Vitals,
    /// The team sees it on its map.
    #[sync(id = 5, group_only)]
    pub marker: u8,
    #[sync(id = 6, owner_only, map, max_len = POCKETS as u32)]
    pub inventory: BTreeMap<u64, Item>,
}

#[derive(SyncTree, Clone, Copy, Debug, PartialEq)]
pub(super) struct Rifle {
    #[sync(id = 1, init_only)]
    pub model: u16,
    #[sync(id = 2, range = 0..=30)]
    pub rounds: u8,
}

#[derive(SyncData, Clone, Copy, Debug, PartialEq)]
pub(super) struct Flight {
    #[sync(position, step = POSITION_STEP)]
    #[sync(range = [-XY_RANGE..=XY_RANGE, -XY_RANGE..=XY_RANGE, -Z_RANGE..=Z_RANGE])]
    pub position: [f32; 3],
    #[sync(velocity, range = -400..=400, step = 1.0 / 16.0)]
    pub velocity: [f32; 3],
}

#[derive(SyncTree, Clone, Copy, Debug, PartialEq)]
pub(super) struct Round {
    #[sync(id = 1, init_only)]
    pub shooter: Option<ObjectId>,
    #[sync(id = 2, smooth)]
    pub flight: Flight,
}

impl Round {
    pub fn is_flying(
        client: &Client,
        object: ObjectId,
        Flight { position, velocity }: Flight,
    ) -> bool {
        client.object_type(object) == Some(ROUND)
            && holds(client, object, 1, &[position.into(), velocity.into()])
    }
}

/// Whether the client's copy has the true values of the node at this place in the object's type.
fn holds(client: &Client, object: ObjectId, place: usize, truth: &[Value]) -> bool {
    let types = client.schema().types();
    let def = types.iter().find(|def| Some(def.id) == client.object_type(object));
    def.is_some_and(|def| holds_node(client, object, &def.nodes[place], truth))
}

type Set = fn(&mut Writer, ObjectId, &workload::Object) -> Result<(), Error>;

/// What the battle needs of a type that walks or drives.
pub(super) struct Mover {
    pub set_motion: Set,
    pub set_state: Set,
    /// Of its identity, its motion and its state.
    values: fn(&workload::Object) -> [Vec<Value>; 3],
}

impl Mover {
    /// Whether the client's copy has the nodes that everyone gets.
    pub fn is_right(&self, client: &Client, object: ObjectId, truth: &workload::Object) -> bool {
        let mut nodes = (self.values)(truth).into_iter().enumerate();
        nodes.all(|(place, values)| holds(client, object, place, &values))
    }
}

macro_rules! mover {
    ($name:ident: $identity:ty, $motion:ty, $state:ty) => {
        Mover {
            set_motion: |writer, id, object| writer.set(id, $name::MOTION, Part::of(object)),
            set_state: |writer, id, object| writer.set(id, $name::STATE, Part::of(object)),
            values: |object| {
                let identity = <$identity>::of(object).values();
                [identity, <$motion>::of(object).values(), <$state>::of(object).values()]
            },
        }
    };
}

pub(super) const SOLDIER_MOVER: Mover = mover!(Soldier: Named, Motion, Health);

type Spawn = fn(&mut Server, &workload::Object) -> Result<ObjectId, Error>;

macro_rules! movers {
    ($($name:ident: $identity:ty, $motion:ty, $state:ty;)*) => {
        $(
            #[derive(SyncTree)]
            struct $name {
                #[sync(id = 1, init_only)]
                identity: $identity,
                #[sync(id = 2, smooth)]
                motion: $motion,
                #[sync(id = 3)]
                state: $state,
            }
        )*

        /// The movers that no player steers.
        pub(super) const MOVERS: &[(Spawn, Mover)] = &[$((
            |server, object| {
                let identity = Part::of(object);
                server.spawn($name { identity, motion: Part::of(object), state: Part::of(object) })
            },
            mover!($name: $identity, $motion, $state),
        ),)*];

        pub(super) fn schema() -> Schema {
            let builder = (Schema::builder().register::<crate::object::Object>(OBJECT_TYPE.0))
                .register::<Soldier>(SOLDIER.0)
                .register::<Rifle>(RIFLE.0)
                .register::<Round>(ROUND.0);
            let mut ids = FIRST_MOVER..;
            $(let builder = builder.register::<$name>(ids.next().expect("it has no end"));)*
            builder.build().expect("the ranges are valid")
        }
    };
}

movers! {
    Deer: Model, Motion, Switch;
    Wolf: Model, Motion, Health;
    Civilian: Named, Motion, Stance;
    Guard: Named, Motion, Weapon;
    Drone: Model, Motion, Light;
    Trader: Named, Motion, Account;
    Patrol: Model, Motion, Orders;
    Champion: Named, Motion, Sheet;
    Jeep: Model, Roving, Health;
    Tank: Model, Roving, Weapon;
    Convoy: Model, Roving, Orders;
}

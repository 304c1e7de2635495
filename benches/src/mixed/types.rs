//! Forty object types: five ways to move, each with eight kinds of state.

use syncgrove::{Error, Node, ObjectId, Schema, Server, SyncTree, Value, Writer};

use super::parts::*;
use crate::object::Motion;
use crate::workload::Object;

pub(super) const IDENTITY: Node = Node::new(1);
pub(super) const MOTION: Node = Node::new(2);
pub(super) const STATE: Node = Node::new(3);

pub(super) type Set = fn(&mut Writer, ObjectId, &Object) -> Result<(), Error>;
pub(super) type Values = fn(&Object) -> Vec<Value>;

/// What the source needs of one type. Its id is its index in [`TYPES`].
pub(super) struct Type {
    pub spawn: fn(&mut Server, &Object) -> Result<ObjectId, Error>,
    pub set_motion: Set,
    pub set_state: Set,
    pub identity: Values,
    pub motion: Values,
    pub state: Values,
}

impl Type {
    pub fn nodes(&self, object: &Object) -> [(Node, Vec<Value>); 3] {
        [(IDENTITY, self.identity), (MOTION, self.motion), (STATE, self.state)]
            .map(|(node, values)| (node, values(object)))
    }
}

macro_rules! types {
    ($($identity:ty, $motion:ty => $($name:ident: $state:ty),*;)*) => {
        $($(
            #[derive(SyncTree)]
            struct $name {
                #[sync(id = 1, init_only)]
                identity: $identity,
                #[sync(id = 2)]
                motion: $motion,
                #[sync(id = 3)]
                state: $state,
            }
        )*)*

        pub(super) const TYPES: &[Type] = &[$($(Type {
            spawn: |server, object| {
                let identity = Part::of(object);
                server.spawn($name { identity, motion: Part::of(object), state: Part::of(object) })
            },
            set_motion: |writer, id, object| writer.set(id, $name::MOTION, Part::of(object)),
            set_state: |writer, id, object| writer.set(id, $name::STATE, Part::of(object)),
            identity: |object| <$identity>::of(object).values(),
            motion: |object| <$motion>::of(object).values(),
            state: |object| <$state>::of(object).values(),
        },)*)*];

        pub(super) fn derived_schema() -> Schema {
            let (builder, mut ids) = (Schema::builder(), 0..);
            $($(let builder = builder.register::<$name>(ids.next().expect("it has no end"));)*)*
            builder.build().expect("the ranges are valid")
        }
    };
}

types! {
    Model, Aim => Lever: Switch, Turret: Health, Camera: Stance, Cannon: Weapon,
        Spotlight: Light, Teller: Account, Beacon: Orders, Totem: Sheet;
    Model, Flat => Puck: Switch, Critter: Health, Villager: Stance, Archer: Weapon,
        Wisp: Light, Pedlar: Account, Worker: Orders, Minion: Sheet;
    Model, Placed => Lift: Switch, Barrel: Health, Bird: Stance, Drone: Weapon,
        Lantern: Light, Chest: Account, Barge: Orders, Golem: Sheet;
    Named, Motion => Ball: Switch, Horse: Health, Runner: Stance, Soldier: Weapon,
        Flare: Light, Merchant: Account, Scout: Orders, Hero: Sheet;
    Named, Driven => Cart: Switch, Car: Health, Bike: Stance, Tank: Weapon,
        Ambulance: Light, Taxi: Account, Truck: Orders, Mech: Sheet;
}

//! Reading players' inputs, and the world as they saw it.

use super::Server;
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Time, WorldId};
use crate::schema::{Caller, Input, Node, SyncData};

/// What an object's owner does in one tick.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TickInput<T> {
    /// Its fields are within their ranges, and otherwise the player's word.
    pub value: T,
    /// Nothing has arrived for this tick. The value is the last one without its one-off fields, or
    /// the default.
    pub is_guess: bool,
    /// The moment of the simulation that the player was looking at, for [`Server::rewound`].
    pub seen: Time,
}

impl Server {
    /// The input for [`Self::current_tick`]. Read it after the tick's last ingest.
    ///
    /// An object without an owner, or whose owner is silent, gets a guess. `None` if there is no such
    /// object or input.
    pub fn input<T: SyncData>(&self, object: ObjectId, input: Input<T>) -> Option<TickInput<T>> {
        let (store, entry) = (&self.world.store, self.world.store.find(object).ok()?);
        let (_, layout) = store.layout().object_type(entry.type_index).call(input.key)?;
        let set = Some(&layout.set).filter(|_| layout.caller == Caller::Input)?;
        let session = self.world.owner(object.slot()).and_then(|owner| self.session(owner).ok());
        let inputs = session.and_then(|session| session.inputs.as_ref());
        let current = inputs.and_then(|inputs| inputs.current((object, layout.id), store.tick()));
        let (words, is_guess, seen) = match current {
            Some(own) => (own.words, own.is_guess, Time::from_millis(own.seen as u64)),
            None => (&set.defaults[..], true, Time::from_millis(self.simulated.as_millis())),
        };
        Some(TickInput { value: set.read(&set.fields, words, &[])?, is_guess, seen })
    }

    /// The value that a `rewind` node had at `seen`, with its numbers blended between two ticks.
    ///
    /// It goes back no further than `Config::max_rewind`, or the node's last teleport. An object that
    /// was despawned since can be read, and one that did not exist then is `Error::NoSuchObject`.
    pub fn rewound<T: SyncData>(
        &self,
        object: ObjectId,
        node: Node<T>,
        seen: Time,
    ) -> Result<T, Error> {
        let (node, value) = self.rewinds.read(&self.world, (object, node.key), seen)?;
        value.read(&node.set, &node.set.fields).ok_or(Error::NoSuchNode(node.id))
    }

    /// Like [`Self::object_type`], also for a despawned object that a rewind can still reach.
    pub fn rewound_type(&self, object: ObjectId) -> Option<ObjectType> {
        let type_index = self.rewinds.type_index(&self.world, object).ok()?;
        Some(self.world.store.layout().object_type(type_index).id)
    }

    /// Replaces the content of `out` with what [`Self::rewound`] gives for each object of a world
    /// whose position in this node was within `radius` metres of `centre`, in the order of the ids.
    ///
    /// Fails if no type has such a node with a position and a past.
    pub fn rewound_near<T: SyncData>(
        &self,
        node: Node<T>,
        seen: Time,
        world: WorldId,
        centre: [f64; 3],
        radius: f64,
        out: &mut Vec<(ObjectId, T)>,
    ) -> Result<(), Error> {
        out.clear();
        for object in self.rewinds.candidates(&self.world, world, (centre, radius)) {
            let read = self.rewinds.read(&self.world, (object, node.key), seen);
            let Ok((node, value)) = read else { continue };
            let position = node.position.and_then(|field| value.reals(&node.set.fields, field));
            let Some((position, _)) = position else { continue };
            if (0..3).map(|at| (position[at] - centre[at]).powi(2)).sum::<f64>().sqrt() <= radius {
                out.extend(value.read(&node.set, &node.set.fields).map(|own| (object, own)));
            }
        }
        let layout = self.world.store.layout();
        let mut nodes =
            (0..layout.types.len()).filter_map(|at| layout.node(at as u16, node.key, false).ok());
        match !out.is_empty() || nodes.any(|own| own.is_rewound && own.position.is_some()) {
            true => Ok(()),
            false => Err(Error::invalid("the node needs a `position`, and to be marked `rewind`")),
        }
    }
}

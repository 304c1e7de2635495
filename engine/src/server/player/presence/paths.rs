//! Tells a player each path and template once, ahead of the creates that name them.

use rustc_hash::FxHashMap;

use crate::bits::BitWriter;
use crate::ids::{PathId, Slot, Time, ViewLane};
use crate::link::{Channel, Channels, OutgoingMessage};
use crate::schema::{Audience, Modes};
use crate::server::player::views::Views;
use crate::server::world::World;
use crate::wire::{self, ControlMessage};

#[derive(Default)]
pub(super) struct PathsTold {
    /// The id of the control message that told each.
    paths: FxHashMap<PathId, u64>,
    templates: FxHashMap<PathId, u64>,
    /// Lanes whose create waits for a control message.
    waiting: Vec<(ViewLane, u64)>,
    /// The last entries told of the logs of destroyed and of restored names.
    destroyed: u64,
    restored: u64,
    /// The player's newest `Recheck`, until it is echoed.
    recheck: Option<u64>,
}

impl PathsTold {
    fn tell_path(
        &mut self,
        world: &World,
        path: PathId,
        channels: &mut Channels,
        now: Time,
    ) -> u64 {
        if let Some(&message) = self.paths.get(&path) {
            return message;
        }
        let entry = world.paths.get(path);
        entry
            .parent
            .into_iter()
            .for_each(|parent| _ = self.tell_path(world, parent, channels, now));
        let outgoing =
            OutgoingMessage::new(ControlMessage::Path { path, parent: entry.parent }.head())
                .with_body(entry.last_part().as_bytes());
        *self.paths.entry(path).or_insert(channels.force(Channel::Control, now, outgoing))
    }

    fn tell_template(
        &mut self,
        world: &World,
        path: PathId,
        channels: &mut Channels,
        now: Time,
    ) -> Option<u64> {
        let (template, layout) = (world.paths.get(path).template.as_ref()?, world.store.layout());
        Some(*self.templates.entry(path).or_insert_with(|| {
            let units = layout
                .object_type(template.type_index)
                .tables
                .clone()
                .map(|table| layout.table(table));
            let body = BitWriter::build(|out| {
                for (unit, (words, _)) in
                    units.zip(&template.units).filter(|(unit, _)| !unit.is_large)
                {
                    let public = unit.mask_of(|node| {
                        node.audience == Audience::Everyone && node.modes.contains(Modes::CREATE)
                    });
                    wire::put_nodes(out, unit, public, words);
                }
            });
            channels.force(
                Channel::Control,
                now,
                OutgoingMessage::new(
                    ControlMessage::Template { path, type_index: template.type_index }.head(),
                )
                .with_body(body),
            )
        }))
    }

    /// Tells the paths of the lane's object, and says whether its create must wait for them.
    pub fn introduce(
        &mut self,
        world: &World,
        slot: Slot,
        at: ViewLane,
        channels: &mut Channels,
        now: Time,
    ) -> bool {
        let Some(origin) = world.origin(slot) else { return false };
        let paths = origin.paths().map(|path| self.tell_path(world, path, channels, now)).max();
        let last = paths
            .max(origin.archetype.and_then(|path| self.tell_template(world, path, channels, now)));
        let awaited =
            last.filter(|&message| !channels.stream(Channel::Control).has_delivered(message));
        self.waiting.extend(awaited.map(|message| (at, message)));
        awaited.is_some()
    }

    /// Makes the lanes due again whose paths have arrived.
    #[inline]
    pub fn release(&mut self, views: &mut Views, channels: &Channels) {
        for (at, _) in self.waiting.extract_if(.., |&mut (_, message)| {
            channels.stream(Channel::Control).has_delivered(message)
        }) {
            views.progress_mut(at.view()).blocked &= !at.mask();
            views.make_due(at.view(), at.mask());
        }
    }

    pub fn retain(&mut self, is_blocked: impl Fn(ViewLane) -> bool) {
        self.waiting.retain(|&(at, _)| is_blocked(at));
    }

    /// Whether the logs' entries up to `log_len` are in the channel.
    pub fn has_told(&self, world: &World, log_len: u64) -> bool {
        let destroyed = world.paths.destroyed_after(self.destroyed).next();
        let restored = world.paths.restored_after(self.restored).next();
        destroyed.into_iter().chain(restored).all(|(entry, _)| entry > log_len)
    }

    pub fn recheck(&mut self, serial: u64) {
        self.recheck = Some(serial);
    }

    /// Tells which names were restored or destroyed, as far as the channel has room.
    #[inline]
    pub fn tell_logs(&mut self, world: &World, channels: &mut Channels, now: Time) {
        // A new player has heard of no destruction, so the server's past costs it nothing.
        if self.paths.is_empty() {
            self.restored = world.paths.log_len();
        }
        for (entry, path) in world.paths.restored_after(self.restored) {
            if channels.stream(Channel::Control).is_backed_up() {
                return;
            }
            if self.paths.contains_key(&path) {
                channels.force(
                    Channel::Control,
                    now,
                    OutgoingMessage::new(ControlMessage::Restored { path }.head()),
                );
            }
            self.restored = entry;
        }
        if let Some(serial) =
            self.recheck.take_if(|_| !channels.stream(Channel::Control).is_backed_up())
        {
            channels.force(
                Channel::Control,
                now,
                OutgoingMessage::new(ControlMessage::Recheck { serial }.head()),
            );
        }
        for (entry, path) in world.paths.destroyed_after(self.destroyed) {
            if channels.stream(Channel::Control).is_backed_up() {
                return;
            }
            self.tell_path(world, path, channels, now);
            // The create of an object that takes the name again must not overtake this.
            self.paths.insert(
                path,
                channels.force(
                    Channel::Control,
                    now,
                    OutgoingMessage::new(ControlMessage::Destroyed { path }.head()),
                ),
            );
            self.destroyed = entry;
        }
    }
}

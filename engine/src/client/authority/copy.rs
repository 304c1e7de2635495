//! A client's own copy of one unit that it writes.

use smallvec::SmallVec;

use crate::bits::{BitReader, BitWriter, Malformed};
use crate::client::replica::{Change, Old, Replica, State};
use crate::error::Error;
use crate::ids::{ObjectId, Tick};
use crate::schema::{Modes, NodeLayout, NodeMask, Smoothing, UnitLayout};
use crate::wire;

pub(super) struct UnitCopy {
    pub table: u16,
    words: Vec<u32>,
    /// The nodes that the server gave.
    held: NodeMask,
    /// Those that the game has written. One that is taken away stays here: its write may still be
    /// on its way when it is given back, and then wins over what the server gave.
    written: NodeMask,
    /// The words of the migrate-only nodes as the server gave them.
    given: Vec<u32>,
}

impl UnitCopy {
    pub fn read(input: &mut BitReader, table: u16, unit: &UnitLayout) -> Result<Self, Malformed> {
        let mut words = unit.defaults.clone();
        let held = wire::take_nodes(input, unit, &mut words)?;
        let given = unit.migrating_words(&words).collect();
        Ok(Self { table, words, held, written: 0, given })
    }

    /// Migrate-only nodes go up only with the last write.
    pub fn put(&self, out: &mut BitWriter, unit: &UnitLayout, is_last: bool) {
        let kept_back = if is_last { 0 } else { unit.mask_of(|node| node.modes == Modes::MIGRATE) };
        wire::put_nodes(out, unit, self.written & self.held & !kept_back, &self.words);
    }

    #[inline]
    pub fn words(&self, node: &NodeLayout) -> Option<&[u32]> {
        (self.table == node.table && self.held & node.mask() != 0)
            .then(|| &self.words[node.words()])
    }

    /// Says whether the node has changed.
    pub fn write(
        &mut self,
        node: &NodeLayout,
        (millis, is_cut): (u32, bool),
        write: impl FnOnce(&mut [u32]) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        if node.modes.contains(Modes::CREATE) && !node.modes.contains(Modes::UPDATE) {
            return Err(Error::InitOnly(node.id));
        }
        let words = &mut self.words[node.words()];
        let mut new = SmallVec::<[u32; 16]>::from_slice(words);
        write(&mut new)?;
        if *words == *new && !is_cut && (node.counter.is_none() || !node.set.is_present(words)) {
            return Ok(false);
        }
        node.counter.into_iter().for_each(|at| new[at] = (new[at] as u16).wrapping_add(1).into());
        if let Some(Smoothing { clock, cut }) = node.smoothing {
            (new[clock], new[cut]) = (millis, (new[cut] + u32::from(is_cut)) & Smoothing::MAX_CUT);
        }
        words.copy_from_slice(&new);
        self.written |= node.mask();
        Ok(true)
    }

    /// Becomes `fresh`, but for what the game has written and the server has not overruled. A verdict
    /// overrules the migrate-only nodes only if the server has changed them, as it has not seen the
    /// game's.
    pub fn renew(&mut self, mut fresh: Self, unit: &UnitLayout, is_overruled: bool) {
        let stands = |node: &NodeLayout| {
            !is_overruled || node.modes == Modes::MIGRATE && self.given == fresh.given
        };
        fresh.written = self.written & unit.mask_of(stands);
        for node in unit.nodes_in(fresh.written) {
            fresh.words[node.words()].copy_from_slice(&self.words[node.words()]);
        }
        *self = fresh;
    }

    /// The replica's newest state of the unit.
    fn replicated<'a>(&self, replica: &'a Replica, object: ObjectId) -> Option<State<'a>> {
        replica.state(replica.present(object)?, self.table)
    }

    pub fn is_overtaken(&self, replica: &Replica, object: ObjectId, tick: Tick) -> bool {
        self.replicated(replica, object).is_none_or(|state| state.tick() >= tick)
    }

    /// The changes that the game sees on going from this copy back to the replica.
    pub fn changes(&self, replica: &Replica, object: ObjectId) -> Vec<Change> {
        let Some(state) = self.replicated(replica, object) else { return Vec::new() };
        let unit = replica.layout().table(self.table);

        let change =
            |node: &NodeLayout| {
                let own = self.words(node).filter(|_| node.modes != Modes::MIGRATE);
                let server = state.has(unit, node).then(|| &state.words()[node.words()]);
                let [own, server] =
                    [own, server].map(|own| own.filter(|words| node.set.is_present(words)));
                let value = ..node.smoothing.map_or(node.len, |smoothing| smoothing.clock);
                let old = |words| Old {
                    type_index: unit.type_index,
                    words: SmallVec::from_slice(words),
                    long: Default::default(),
                };
                (own.map(|words| &words[value]) != server.map(|words| &words[value])).then(|| {
                    Change { object, node: node.id, tick: state.tick(), old: own.map(old) }
                })
            };
        let known = unit.nodes.iter().filter(|node| replica.lens.knows[node.ordinal as usize]);
        known.filter_map(change).collect()
    }
}

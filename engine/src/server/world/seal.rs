//! Turns the writes of a tick into the pulses that players read.

use super::World;
use super::blocks::Home;
use super::eyes::Viewpoint;
use crate::cache::prefetch;
use crate::ids::{Address, LaneMask};
use crate::schema::{Audience, Codec};
use crate::server::world::store::{Touch, Tracking};

/// How many moves ahead a row is asked for.
const LOOKAHEAD: usize = 4;

impl World {
    /// Ends the writing of a tick whose time is `millis`.
    pub fn seal(&mut self, millis: u64) {
        let mut touches = std::mem::take(&mut self.touches);
        self.store.take_changes(|dirtied| self.blocks.dirty(dirtied), &mut touches);
        touches.iter().for_each(|touch| self.blocks.prefetch_touched(touch.address));
        // Lanes get new occupants only below, so a live one is still the one that was written.
        touches.retain(|touch| self.note_touch(touch, millis));
        for (index, touch) in touches.iter().enumerate() {
            self.prefetch_move(touches.get(index + 2 * LOOKAHEAD), touches.get(index + LOOKAHEAD));
            self.note_move(touch.address);
        }
        touches.clear();
        self.touches = touches;

        let mut unplaced = std::mem::take(&mut self.unplaced);
        unplaced.drain(..).for_each(|object| self.place(object, millis));
        unplaced.shrink_to(1 << 16);
        self.unplaced = unplaced;
        self.resolve_departures();
        self.rates.gate(&mut self.blocks, self.store.tick, self.grid.slow_distance.is_some());
    }

    /// Says whether the object's position needs a look.
    #[inline]
    fn note_touch(&mut self, touch: &Touch, millis: u64) -> bool {
        let (number, lane, mask) =
            (touch.address.block(), touch.address.lane(), touch.address.mask());
        let private = match touch.audience {
            Audience::Everyone => None,
            Audience::Owner => Some(0),
            Audience::Others => Some(1),
            Audience::Group => Some(2),
        };
        match private {
            None => self.blocks.pulse(number).dirty |= mask,
            Some(audience) => self.blocks.news(number).private[audience] |= mask,
        }
        if let Some(stamp) = touch.rested_since {
            self.blocks.news(number).started |= mask;
            self.blocks[number].rested_since[lane] = stamp;
        }
        if touch.is_critical {
            self.blocks.news(number).critical |= mask;
        }
        if let Some(bit) = touch.clock.filter(|_| self.blocks[number].live.has(lane)) {
            let occupant = self.blocks[number].occupants[lane];
            self.store.stamp_clock(occupant.place, bit, millis);
        }
        touch.has_moved
    }

    /// Asks for the lane of one move, and for the row of one whose lane was asked for before.
    #[inline]
    fn prefetch_move(&self, far: Option<&Touch>, near: Option<&Touch>) {
        if let Some(&Touch { address, .. }) = far {
            let (block, lane) = (&self.blocks[address.block()], address.lane());
            [&block.live, &block.news.moved, &block.followed].into_iter().for_each(prefetch);
            [&block.xs[lane], &block.ys[lane]].into_iter().for_each(prefetch);
            prefetch(&block.occupants[lane]);
        }
        if let Some(&Touch { address, .. }) = near {
            let occupant = self.blocks[address.block()].occupants[address.lane()];
            self.store.row_at(occupant.place).prefetch();
        }
    }

    #[inline]
    fn note_move(&mut self, written: Address) {
        let block = &self.blocks[written.block()];
        if !block.live.has(written.lane()) {
            return;
        }

        if !matches!(block.home, Home::Following(_)) && !block.followed.has(written.lane()) {
            let (layout, occupant) = (self.store.layout(), block.occupants[written.lane()]);
            let unit = layout.table(occupant.table);
            let Some(node) =
                layout.object_type(unit.type_index).locator.map(|place| layout.at(place))
            else {
                return;
            };
            let words = &self.store.row_at(occupant.place).values()[node.words()];
            let position =
                node.position.map(|field| self.grid.plane.project(node.reals(field, words)));
            return self.move_lane(written, position);
        }
        let slot = block.slots[written.lane()];
        // A sub-object is where its parent is, whatever its own position says.
        if self.parent(slot).is_none() {
            let position = self.position(slot);
            for member in self.family(slot) {
                let addresses: smallvec::SmallVec<[_; 4]> = self.store.addresses(member).collect();
                addresses
                    .into_iter()
                    .filter(|&address| address != Address::NOWHERE)
                    .for_each(|address| self.move_lane(address, position));
            }
        }
    }

    #[inline]
    fn move_lane(&mut self, address: Address, position: Option<[f64; 2]>) {
        let block = &mut self.blocks[address.block()];
        block.set_position(address.lane(), position);
        let (Home::Cell(_, cell), Some(position)) = (block.home, position) else { return };
        if self.grid.gap_squared(cell, position) > 0.0 {
            self.unplaced.push(self.store.id_at(block.slots[address.lane()]));
        }
        self.blocks.news(address.block()).moved |= address.mask();
    }

    fn resolve_departures(&mut self) {
        let mut departures = std::mem::take(&mut self.blocks.departures);
        departures.sort_unstable_by_key(|departure| departure.address.0);
        for (index, departure) in departures.iter_mut().enumerate().rev() {
            let slot = departure.object.slot();
            departure.has_hopped = self.store.find_kept(departure.object).is_some();
            departure.successor = self
                .store
                .find_kept(self.store.id_at(slot))
                .map_or(Address::NOWHERE, |_| self.store.address(slot));
            let block = &mut self.blocks[departure.address.block()];
            block.news.first_departure = index;
            block
                .news
                .refilled
                .set(departure.address.lane(), departure.successor == departure.address);
            block.news.is_retired = block.live.is_empty();
        }
        self.blocks.departures = departures;
    }

    /// Forgets what happened in the tick that was just sent, and begins the next.
    pub fn end_tick(&mut self) {
        self.blocks.end_tick();
        self.groups.end_tick();
        for viewer in self.viewers.iter_mut().filter(|viewer| !viewer.stale.is_empty()) {
            viewer.stale.clear();
            viewer.stale.shrink_to(1024);
        }
        self.store.tick.0 += 1;
    }

    pub fn precision(&self) -> f64 {
        self.precision
    }

    /// Makes the blocks track positions closely enough for this viewpoint, if they do not yet.
    #[inline]
    pub fn admit(&mut self, viewpoint: &Viewpoint) {
        let precision = self.grid.precision_for(viewpoint);
        if precision < self.precision {
            self.refine(precision);
        }
    }

    #[cold]
    fn refine(&mut self, precision: f64) {
        self.precision = precision;
        let schema = self.store.schema().clone();
        for node in schema
            .layout()
            .types
            .iter()
            .filter_map(|object_type| Some(schema.layout().at(object_type.locator?)))
        {
            let field = &node.set.fields[node.position.expect("a locator has a position")];
            let Codec::Reals { axes, .. } = &field.codec else { continue };
            let shift = |axis: usize| {
                axes.get(axis)?
                    .shift_within(precision)
                    .filter(|_| field.end - field.start == axes.len() as u32)
            };
            let plane = self.grid.plane.axes();
            self.store.tracking[usize::from(node.table)] = match plane.map(shift) {
                [Some(x), Some(y)] => Tracking::Coarse {
                    words: plane.map(|axis| field.start as u16 + axis as u16),
                    shifts: [x, y],
                },
                _ => Tracking::Every,
            };
        }
        for number in 0..self.blocks.count() {
            let leading: LaneMask = self.blocks[number].live & self.blocks[number].leading;
            leading.into_iter().for_each(|lane| self.note_move(Address::new(number, lane)));
        }
    }
}

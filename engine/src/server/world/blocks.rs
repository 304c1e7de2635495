//! Blocks of 64 lanes, which index the store by place.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::cache::prefetch;
use crate::ids::{Address, LANES, LaneMask, ObjectId, WorldId};
use crate::server::world::store::RowPlace;

/// How many items ahead a pass over blocks asks for their memory.
const LOOKAHEAD: usize = 24;

/// What the lanes of a block have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Home {
    /// They are relevant to every player in the world.
    Wide(WorldId),
    /// They are in, or just outside, this cell of the grid.
    Cell(WorldId, [i64; 2]),
    /// Only groups, overrides and ownership put them in a scope.
    Apart,
    /// Each is in scope whenever the leading lane of its object or parent is. The cell, where the
    /// object was spawned, keeps together what one player is likely to see.
    Following([i64; 2]),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Occupant {
    pub place: RowPlace,
    pub table: u16,
    /// Changes go out on every 2^`level`-th tick.
    pub level: u8,
    pub importance: i8,
}

/// What happened to a block's lanes in this tick, besides plain changes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct News {
    /// The occupant at the last tick has left.
    pub vacated: LaneMask,
    /// Of those: the same slot's object is in the lane again.
    pub refilled: LaneMask,
    /// Where the departures of `vacated` start.
    pub first_departure: usize,
    /// Its position is new, or its occupant.
    pub moved: LaneMask,
    /// Something else that bears on scope has changed.
    pub rescoped: LaneMask,
    /// Its create is out of date, also for those who have it.
    pub renewed: LaneMask,
    /// It has a new sub-object.
    pub adopted: LaneMask,
    /// It changed after a rest. See [`Block::rested_since`].
    pub started: LaneMask,
    pub critical: LaneMask,
    /// Changes for the owner, for the others, and for the group.
    pub private: [LaneMask; 3],
    /// The block is empty, and is given up after this tick.
    pub is_retired: bool,
}

/// The fields that most visits read come first.
#[repr(C, align(64))]
pub(crate) struct Block {
    pub live: LaneMask,
    pub home: Home,
    /// The place that `xs` and `ys` are measured from.
    pub origin: [f64; 2],
    /// In scope for being near, or for being in the world.
    pub public: LaneMask,
    pub lingering: LaneMask,
    pub news: News,
    /// Unit 0 of its object.
    pub leading: LaneMask,
    /// Its object has more units, or sub-objects.
    pub followed: LaneMask,
    pub tied: LaneMask,
    /// Some of its nodes are not for everyone.
    pub restricted: LaneMask,
    pub large: LaneMask,
    /// Its create names paths.
    pub named: LaneMask,
    /// Its level is above zero.
    pub slow: LaneMask,
    /// Its importance is not zero.
    pub weighted: LaneMask,
    /// Changes of slow lanes that wait for their tick: the public ones, then as in `News::private`.
    pub held: [LaneMask; 4],
    pub is_holding: bool,
    /// A running mean of the size of its occupants.
    pub words_per_lane: u32,
    /// Offsets the ticks on which slow lanes go out.
    pub phase: u8,
    /// The changes since the phases were last balanced.
    pub changes: u32,
    pub occupants: [Occupant; LANES],
    pub slots: [u32; LANES],
    /// NaN for a lane without a position.
    pub xs: [f32; LANES],
    pub ys: [f32; LANES],
    /// For a lane that has started: the stamp of its change before the rest.
    pub rested_since: [u32; LANES],
}

impl Block {
    fn new(home: Home, origin: [f64; 2], phase: u8) -> Self {
        let none = LaneMask::NONE;
        Self {
            live: none,
            public: none,
            lingering: none,
            home,
            news: News::default(),
            leading: none,
            followed: none,
            tied: none,
            restricted: none,
            large: none,
            named: none,
            slow: none,
            weighted: none,
            held: [none; 4],
            is_holding: false,
            words_per_lane: 0,
            phase,
            changes: 0,
            origin,
            occupants: [Occupant::default(); LANES],
            slots: [0; LANES],
            xs: [f32::NAN; LANES],
            ys: [f32::NAN; LANES],
            rested_since: [0; LANES],
        }
    }

    pub fn set_position(&mut self, lane: usize, position: Option<[f64; 2]>) {
        let [x, y] = position.unwrap_or([f64::NAN; 2]);
        (self.xs[lane], self.ys[lane]) = ((x - self.origin[0]) as f32, (y - self.origin[1]) as f32);
    }
}

/// The little that every viewer of a block reads in each tick.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pulse {
    /// Lanes with a change for everyone.
    pub dirty: LaneMask,
    pub has_news: bool,
    pub is_listed: bool,
}

/// A unit that left its lane in this tick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departure {
    pub address: Address,
    pub object: ObjectId,
    /// Its place among its object's units. The leading one is 0.
    pub unit: u8,
    /// The leading lane of the object that now has the slot, and whether it is this same unit.
    pub successor: Address,
    pub has_hopped: bool,
}

#[derive(Default)]
struct Dwelling {
    blocks: SmallVec<[u32; 2]>,
    /// Has every block with a vacant lane, and perhaps some that have filled up since.
    with_room: SmallVec<[u32; 2]>,
}

#[derive(Default)]
pub(crate) struct Blocks {
    blocks: Vec<Block>,
    /// By block.
    pub pulses: Vec<Pulse>,
    /// The blocks whose pulse is set.
    pub pulsed: Vec<u32>,
    /// The blocks made in this tick.
    pub founded: Vec<u32>,
    /// Sorted by address once the tick is sealed.
    pub departures: Vec<Departure>,
    /// Whether any block has news in this tick.
    pub has_news: bool,
    /// Whether any lane has ever had a level above zero.
    pub has_slow_lanes: bool,
    /// Whether any lane has ever been large, or named paths.
    pub has_indirect_lanes: bool,
    homes: FxHashMap<Home, Dwelling>,
    /// By block: whether it is in its home's `with_room`.
    is_offered: Vec<bool>,
    spare: Vec<u32>,
}

impl std::ops::Index<u32> for Blocks {
    type Output = Block;

    #[inline]
    fn index(&self, block: u32) -> &Block {
        &self.blocks[block as usize]
    }
}

impl std::ops::IndexMut<u32> for Blocks {
    #[inline]
    fn index_mut(&mut self, block: u32) -> &mut Block {
        &mut self.blocks[block as usize]
    }
}

impl Blocks {
    /// Past the highest block number.
    pub fn count(&self) -> u32 {
        self.blocks.len() as u32
    }

    pub fn at_home(&self, home: Home) -> &[u32] {
        self.homes.get(&home).map_or(&[], |dwelling| &dwelling.blocks)
    }

    #[inline]
    pub fn pulse(&mut self, block: u32) -> &mut Pulse {
        let pulse = &mut self.pulses[block as usize];
        if !std::mem::replace(&mut pulse.is_listed, true) {
            self.pulsed.push(block);
        }
        pulse
    }

    /// Notes changes for everyone.
    #[inline]
    pub fn dirty(&mut self, lanes: &[Address]) {
        // Without a branch, the cache misses of the pulses overlap.
        let mut listed = self.pulsed.len();
        self.pulsed.resize(listed + lanes.len(), 0);
        for (index, lane) in lanes.iter().enumerate() {
            if let Some(ahead) = lanes.get(index + LOOKAHEAD) {
                prefetch(&self.pulses[ahead.block() as usize]);
            }
            let pulse = &mut self.pulses[lane.block() as usize];
            pulse.dirty |= lane.mask();
            self.pulsed[listed] = lane.block();
            listed += usize::from(!std::mem::replace(&mut pulse.is_listed, true));
        }
        self.pulsed.truncate(listed);
    }

    /// Asks for what noting a start or a move of the lane reads first.
    #[inline]
    pub fn prefetch_touched(&self, lane: Address) {
        let block = &self[lane.block()];
        prefetch(&self.pulses[lane.block() as usize]);
        prefetch(&block.news.started);
        prefetch(&block.rested_since[lane.lane()]);
    }

    #[inline]
    pub fn news(&mut self, block: u32) -> &mut News {
        self.has_news = true;
        self.pulse(block).has_news = true;
        &mut self[block].news
    }

    /// Takes a vacant lane of the home: `preferred` if that is one.
    pub fn occupy(&mut self, home: Home, origin: [f64; 2], preferred: Address) -> Address {
        let is_vacant = |block: &Block| block.home == home && !block.live.has(preferred.lane());
        let address = match self.blocks.get(preferred.block() as usize) {
            Some(block) if is_vacant(block) && !block.news.is_retired => preferred,
            _ => {
                let block = self.block_with_room(home, origin);
                Address::new(block, (!self[block].live).first().expect("the block has room"))
            }
        };
        self[address.block()].live |= address.mask();
        self.news(address.block()).moved |= address.mask();
        address
    }

    fn block_with_room(&mut self, home: Home, origin: [f64; 2]) -> u32 {
        let dwelling = self.homes.entry(home).or_default();
        while let Some(&block) = dwelling.with_room.last() {
            if self.blocks[block as usize].live != LaneMask::ALL {
                return block;
            }
            dwelling.with_room.pop();
            self.is_offered[block as usize] = false;
        }
        let block = self.spare.pop().unwrap_or(self.blocks.len() as u32);
        let founded = Block::new(home, origin, block as u8);
        if let Some(spare) = self.blocks.get_mut(block as usize) {
            *spare = founded;
        } else {
            self.blocks.push(founded);
            self.pulses.push(Pulse::default());
            self.is_offered.push(false);
        }
        self.is_offered[block as usize] = true;
        dwelling.blocks.push(block);
        dwelling.with_room.push(block);
        self.founded.push(block);
        block
    }

    pub fn vacate(&mut self, address: Address, object: ObjectId, unit: u8) {
        let (number, others) = (address.block(), !address.mask());
        self.news(number).vacated |= address.mask();
        let block = &mut self.blocks[number as usize];
        self.departures.push(Departure {
            address,
            object,
            unit,
            successor: Address::NOWHERE,
            has_hopped: false,
        });
        for mask in [&mut block.live, &mut block.lingering, &mut block.slow, &mut block.tied]
            .into_iter()
            .chain(&mut block.held)
        {
            *mask &= others;
        }
        if !std::mem::replace(&mut self.is_offered[number as usize], true) {
            self.homes.entry(block.home).or_default().with_room.push(number);
        }
    }

    /// Forgets what happened in the tick that was just sent.
    pub fn end_tick(&mut self) {
        // Without a branch, the cache misses of the pulses overlap.
        let mut with_news = 0;
        for index in 0..self.pulsed.len() {
            let number = self.pulsed[index];
            self.pulsed[with_news] = number;
            with_news += usize::from(std::mem::take(&mut self.pulses[number as usize]).has_news);
        }
        for (index, &number) in self.pulsed[..with_news].iter().enumerate() {
            if let Some(&ahead) = self.pulsed[..with_news].get(index + LOOKAHEAD / 2) {
                prefetch(&self.blocks[ahead as usize].news.vacated);
                prefetch(&self.blocks[ahead as usize].news.is_retired);
            }
            let block = &mut self.blocks[number as usize];
            let is_retired = block.news.is_retired;
            block.news = News { is_retired, ..News::default() };
            if is_retired {
                let dwelling = self.homes.entry(block.home).or_default();
                dwelling.blocks.retain(|&mut other| other != number);
                dwelling.with_room.retain(|&mut other| other != number);
                if dwelling.blocks.is_empty() {
                    self.homes.remove(&block.home);
                }
                self.spare.push(number);
            }
        }
        self.pulsed.clear();
        self.has_news = false;
        self.founded.clear();
        self.departures.clear();
    }
}

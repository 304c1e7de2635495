//! On an edge: puts each tick together from its barrier and the frames of its regions.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::messages::{Barrier, Order};
use crate::ids::{Tick, Time};
use crate::limits::MAX_EDGE_QUEUE_BYTES;
use crate::server::feed::format::{Fault, FeedRegion, FrameHead, Reader};

/// A tick whose frames are missing is given up once this many later barriers have come.
const MAX_WAITING: usize = 2;

/// All that a mirror needs to go from the last such tick to this one.
pub(super) struct WholeTick {
    pub tick: Tick,
    pub simulated: Time,
    pub called: Tick,
    pub frames: Vec<Vec<u8>>,
    pub released: Vec<FeedRegion>,
    /// Each with the tick in which it was given.
    pub orders: Vec<(Tick, Order)>,
}

#[derive(Default)]
pub(super) struct Assembly {
    /// The frames of the ticks to come, and their bytes.
    frames: BTreeMap<Tick, Vec<(FrameHead, Vec<u8>)>>,
    bytes: usize,
    barriers: VecDeque<Barrier>,
    pub orders: VecDeque<(Tick, Order)>,
    /// The regions of the last whole tick, each with its last frame. Zero where that is in doubt.
    held: FxHashMap<FeedRegion, Tick>,
    /// The last tick that it has dealt with, and the last that was not whole.
    done: Tick,
    pub lost: Tick,
}

fn head_of(frame: &[u8]) -> Result<FrameHead, Fault> {
    Reader::new(frame, 0).take()
}

impl Assembly {
    pub fn add_frame(&mut self, frame: Vec<u8>) -> Result<(), Fault> {
        let head = head_of(&frame)?;
        if head.changed > self.done {
            self.bytes += frame.len();
            self.frames.entry(head.changed).or_default().push((head, frame));
        }
        while self.bytes > MAX_EDGE_QUEUE_BYTES {
            self.take_oldest();
        }
        Ok(())
    }

    fn take_oldest(&mut self) -> Vec<(FrameHead, Vec<u8>)> {
        let frames = self.frames.pop_first().unwrap_or_default().1;
        self.bytes -= frames.iter().map(|own| own.1.len()).sum::<usize>();
        frames
    }

    pub fn add_barrier(&mut self, barrier: Barrier) {
        if barrier.tick > self.barriers.back().map_or(self.done, |last| last.tick) {
            self.barriers.push_back(barrier);
        }
    }

    /// Takes back whole ticks that will not be applied, so that the next whole one has only key frames.
    pub fn give_up(&mut self, ticks: impl DoubleEndedIterator<Item = WholeTick>) {
        for tick in ticks.rev() {
            tick.orders.into_iter().rev().for_each(|order| self.orders.push_front(order));
            self.held.extend(tick.released.into_iter().map(|region| (region, Tick(0))));
        }
        self.held.values_mut().for_each(|changed| *changed = Tick(0));
        self.lost = self.done;
    }

    /// The next whole tick, if there is one.
    pub fn poll(&mut self) -> Option<WholeTick> {
        loop {
            let barrier = self.barriers.front()?;
            let inline = barrier.frames.iter().filter_map(|frame| head_of(frame).ok());
            let published = self.frames.get(&barrier.tick).into_iter().flatten().map(|own| own.0);
            let mut reached = FxHashMap::default();
            for (index, head) in inline.chain(published).enumerate() {
                if head.follows(self.held.get(&head.region).copied()) {
                    reached.insert(head.region, (head.changed, index));
                }
            }
            let is_whole = barrier.regions.iter().all(|(region, changed)| {
                reached.get(region).map(|own| &own.0).or(self.held.get(region)) == Some(changed)
            });
            if !is_whole && self.barriers.len() <= MAX_WAITING {
                return None;
            }
            let Barrier { tick, simulated, regions, mut frames, called, .. } =
                self.barriers.pop_front()?;
            frames.retain(|frame| head_of(frame).is_ok());
            while let Some((&oldest, _)) =
                self.frames.first_key_value().filter(|own| *own.0 <= tick)
            {
                frames.extend(
                    self.take_oldest().into_iter().filter(|_| oldest == tick).map(|own| own.1),
                );
            }
            self.done = tick;
            if !is_whole {
                self.lost = tick;
                continue;
            }
            let chosen = regions.iter().filter_map(|(region, _)| reached.get(region));
            let frames = chosen.map(|&(_, index)| std::mem::take(&mut frames[index])).collect();
            let before = std::mem::replace(&mut self.held, regions.into_iter().collect());
            let released =
                before.into_keys().filter(|region| !self.held.contains_key(region)).collect();
            let orders =
                std::iter::from_fn(|| self.orders.pop_front_if(|own| own.0 <= tick)).collect();
            return Some(WholeTick { tick, simulated, called, frames, released, orders });
        }
    }
}

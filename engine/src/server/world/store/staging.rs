//! Writes from many threads: each quantizes into buffers of its own, and then each shard of the
//! store takes its part of all of them.

use arrayvec::ArrayVec;
use crossbeam::utils::CachePadded;

use super::page::{PAGE_ROWS, Page};
use super::pen::{Change, Pen, Tracking};
use super::{Life, Store};
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Tick};
use crate::server::batch::{Batches, Cost};

use crate::schema::{FieldWriter, Key, Layout, Node, NodeLayout, NodeMask, NodePlace, SyncData};

/// How many writes ahead a history is asked for. The row is asked for twice as far ahead.
const LOOKAHEAD: usize = 7;
const FIRST_BUFFER_WORDS: usize = 1024;
/// The pages are cut into at most this many shards, which threads write at once.
const SHARDS: usize = 64;

/// Each staged write is the word of its [`Target`], its row, and then the words of its fields.
const HEAD_WORDS: usize = 2;

/// A page within its shard, a node's bit, and the count of its fields' words.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Target(u32);

impl Target {
    const WORD_BITS: u32 = 9;
    const NODE_BITS: u32 = NodeMask::BITS.ilog2();

    /// The node in a shard's first page. `None` if it is too long to be staged.
    #[inline(always)]
    fn of(node: &NodeLayout) -> Option<Self> {
        let words = node.field_words();
        (node.cell.is_none() && words >> Self::WORD_BITS == 0)
            .then_some(Self(u32::from(node.bit) << Self::WORD_BITS | words as u32))
    }

    #[inline(always)]
    fn in_page(self, page: u32) -> Self {
        Self(self.0 | page << (Self::NODE_BITS + Self::WORD_BITS))
    }

    fn page(self) -> usize {
        (self.0 >> (Self::NODE_BITS + Self::WORD_BITS)) as usize
    }

    fn bit(self) -> usize {
        (self.0 >> Self::WORD_BITS) as usize % (1 << Self::NODE_BITS)
    }

    /// The words of the whole write.
    fn stride(self) -> usize {
        HEAD_WORDS + self.0 as usize % (1 << Self::WORD_BITS)
    }
}

struct LongWrite {
    row: u32,
    node: NodePlace,
    words: Vec<u32>,
    long: Vec<u8>,
}

/// One thread's writes, by shard.
pub(crate) struct Staging(CachePadded<Buffers>);

/// Longer than what it holds, so that a write need not fill its words twice.
struct Buffer {
    words: Vec<u32>,
    len: usize,
}

impl Buffer {
    fn staged(&self) -> &[u32] {
        &self.words[..self.len]
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.words.resize((2 * len).max(FIRST_BUFFER_WORDS), 0);
    }
}

struct Buffers {
    shards: [Buffer; SHARDS],
    longs: Vec<LongWrite>,
    /// Stays empty: it stands in for the long field of the nodes that have none.
    no_long: Vec<u8>,
}

impl Default for Staging {
    fn default() -> Self {
        Self(CachePadded::new(Buffers {
            shards: [const { Buffer { words: Vec::new(), len: 0 } }; SHARDS],
            longs: Vec::new(),
            no_long: Vec::new(),
        }))
    }
}

impl Staging {
    /// What applying it will take.
    pub fn cost(&self) -> Cost {
        Cost(5) * self.0.shards.iter().map(|buffer| buffer.len).sum::<usize>()
    }
}

/// Lets one thread write while others do. See `Server::write_each` and `Server::with_writers`.
pub struct Writer<'a> {
    store: &'a Store,
    buffers: &'a mut Buffers,
    shard_shift: u32,
    route: Option<Route<'a>>,
}

/// Where the last write went. Any live object of the server's with that type may be written there.
#[derive(Clone, Copy)]
struct Route<'a> {
    key: Key,
    type_index: u16,
    node: &'a NodeLayout,
    /// The numbers of its table's pages.
    pages: &'a [u32],
    /// With the first page of a shard.
    target: Target,
}

impl std::fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(store: &'a Store, staging: &'a mut Staging) -> Self {
        // Emptied here and not when applied, as a panic of the game's also leaves writes behind.
        let shards = store.pages.len().min(SHARDS);
        staging.0.shards[..shards].iter_mut().for_each(|buffer| buffer.len = 0);
        staging.0.longs.clear();
        Self { store, buffers: &mut staging.0, shard_shift: store.shard_shift(), route: None }
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, object: ObjectId) {
        self.store.prefetch_slot(object.slot());
    }

    /// The object's type.
    #[inline]
    pub fn object_type(&self, object: ObjectId) -> Option<ObjectType> {
        Some(self.store.layout().object_type(self.store.find(object).ok()?.type_index).id)
    }

    /// Like `Server::set`, but the write takes effect when all the writers are done.
    #[inline]
    pub fn set<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: T,
    ) -> Result<(), Error> {
        self.stage(object, node, &value)
    }

    #[inline(always)]
    pub(crate) fn stage<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: &T,
    ) -> Result<(), Error> {
        let slot = self.store.find(object)?;
        let is_usual = slot.life == Life::Live && !slot.is_granted;
        let route = match &self.route {
            Some(route)
                if is_usual && route.type_index == slot.type_index && route.key == node.key =>
            {
                *route
            }
            _ => {
                let key = node.key;
                let (row, node) = self.store.writable(self.store.layout(), object, key, false)?;
                let Some(target) = Target::of(node) else {
                    return self.stage_long(row, node, &|out| value.write(out));
                };
                let pages = &self.store.tables[usize::from(node.table)];
                let route = Route { key, type_index: slot.type_index, node, pages, target };
                self.route = is_usual.then_some(route);
                route
            }
        };
        let (node, page) = (route.node, route.pages[slot.row as usize / PAGE_ROWS]);
        let buffer = &mut self.buffers.shards[(page >> self.shard_shift) as usize % SHARDS];
        let end = buffer.len + route.target.stride();
        if buffer.words.len() < end {
            buffer.grow(end);
        }
        let (head, fields) = buffer.words[buffer.len..end].split_at_mut(HEAD_WORDS);
        head.copy_from_slice(&[route.target.in_page(page % (1 << self.shard_shift)).0, slot.row]);
        FieldWriter::run(
            &node.set.fields,
            fields,
            &mut self.buffers.no_long,
            #[inline(always)]
            |out| value.write(out),
        )?;
        buffer.len = end;
        Ok(())
    }

    #[cold]
    fn stage_long(
        &mut self,
        row: u32,
        node: &NodeLayout,
        write: &dyn Fn(&mut FieldWriter),
    ) -> Result<(), Error> {
        let (mut words, mut long) = (vec![0; node.field_words()], Vec::new());
        FieldWriter::run(&node.set.fields, &mut words, &mut long, write)?;
        let node = NodePlace { id: node.id, table: node.table, bit: node.bit };
        self.buffers.longs.push(LongWrite { row, node, words, long });
        Ok(())
    }
}

/// Asks for the row of the first write, and moves on from it.
#[inline(always)]
fn prefetch_row(pages: &[Page], writes: &mut &[u32]) {
    if let &&[target, row, ..] = &*writes {
        pages[Target(target).page()].prefetch_row(row);
        *writes = &writes[Target(target).stride()..];
    }
}

fn apply_to_shard(
    pages: &mut [Page],
    mut writes: &[u32],
    layout: &Layout,
    (tick, tracking): (Tick, &[Tracking]),
) {
    let mut ahead = writes;
    (0..2 * LOOKAHEAD).for_each(|_| prefetch_row(pages, &mut ahead));
    while let &[first, ..] = writes {
        let (target, stride) = (Target(first), Target(first).stride());
        let page = &mut pages[target.page()];
        let (node, tracking) =
            (&layout.table(page.table).nodes[target.bit()], tracking[usize::from(page.table)]);
        let (mut pen, mut behind) = (Pen::new(page, node, tick, tracking), 0);
        // Only a hint is lost if the writes in between have other lengths.
        while let Some((write, rest)) =
            writes.split_at_checked(stride).filter(|(write, _)| write[0] == first)
        {
            match ahead {
                &[next, row, ..] if next == first => {
                    pen.prefetch_row(row);
                    if let Some(&[near, row, ..]) = writes.get(LOOKAHEAD * stride..)
                        && near == first
                    {
                        pen.prefetch_history(row);
                    }
                    ahead = &ahead[stride..];
                }
                _ => behind += 1,
            }
            pen.write(write[1], &write[HEAD_WORDS..], Change::default());
            writes = rest;
        }
        (0..behind).for_each(|_| prefetch_row(pages, &mut ahead));
    }
}

impl Store {
    /// A page's number, shifted down by this, is its shard's.
    fn shard_shift(&self) -> u32 {
        self.pages.len().div_ceil(SHARDS).next_power_of_two().ilog2()
    }

    /// Applies the stagings, one after the other, in up to `batch_count` threads.
    pub fn apply(&mut self, stagings: &mut [Staging], batches: &mut Batches, batch_count: usize) {
        let staged =
            |shard: usize| stagings.iter().map(move |staging| staging.0.shards[shard].staged());
        let shard_pages = 1 << self.shard_shift();
        let mut shards: ArrayVec<_, SHARDS> = self.pages.chunks_mut(shard_pages).collect();
        let used = shards.len();
        batches.plan(
            batch_count,
            (0..used).map(|shard| Cost(staged(shard).map(<[u32]>::len).sum::<usize>() as u64)),
        );
        let (layout, tick, tracking) = (self.schema.layout(), self.tick, &self.tracking);
        batches.run(&mut shards, &mut vec![(); batch_count], |range, shards, ()| {
            for (shard, pages) in range.zip(shards) {
                staged(shard)
                    .for_each(|writes| apply_to_shard(pages, writes, layout, (tick, tracking)));
            }
        });
        drop(shards);
        for Staging(buffers) in stagings {
            for LongWrite { row, node, words, mut long } in buffers.longs.drain(..) {
                let schema = self.schema.clone();
                self.write(row, schema.layout().at(node), (&words, &mut long), Change::default());
            }
        }
    }
}

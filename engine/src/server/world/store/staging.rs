//! Writes from many threads: each quantizes into buffers of its own, one for each shard, and then
//! each shard takes its part of all of them.

use arrayvec::ArrayVec;
use crossbeam::utils::CachePadded;

use super::drafts::{DraftId, Drafts};
use super::page::{PAGE_ROWS, Page, RowLog};
use super::state::WriteMode;
use super::{Life, Store, Table};
use crate::cache::{prefetch, prefetch_all, prefetch_span};
use crate::error::Error;
use crate::ids::{CHUNK_LANES, ObjectId, ObjectType, Slot};
use crate::schema::{
    FieldWriter, Key, Layout, Node, NodeLayout, NodeMask, NodePlace, SyncData, SyncTree, UnitLayout,
};
use crate::server::batch::{Batches, Cost, Team};
use crate::server::options::{OwnedSpawnOptions, SpawnOptions};
use crate::server::world::{
    BlockLane, CACHED_BLOCKS, SHARDS, Shard, ShardContext, ShardId, ShardSet,
};

/// How many writes ahead a row is prefetched.
const LOOKAHEAD: usize = 12;
/// The start of each buffer is prefetched this far.
const FIRST_WORDS: usize = 64;
const FIRST_BUFFER_WORDS: usize = 128;
const KEPT_BUFFER_WORDS: usize = 512;
/// Applying one staged word.
const WORD_COST: Cost = Cost(2);

/// The first word of a staged write: a table, a node's bit, and the count of its fields' words.
/// Then come the unit's lane, its row if the write goes there, and the fields.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Target(u32);

impl Target {
    const WORD_BITS: u32 = 9;
    const NODE_BITS: u32 = NodeMask::BITS.ilog2();

    /// `None` if the node is too long to be staged.
    #[inline(always)]
    fn of(node: &NodeLayout) -> Option<Self> {
        let (words, place) =
            (node.set.field_words, u32::from(node.table) << Self::NODE_BITS | u32::from(node.bit));
        (node.cell.is_none() && words >> Self::WORD_BITS == 0)
            .then_some(Self(place << Self::WORD_BITS | words as u32))
    }

    #[inline(always)]
    fn table(self) -> u16 {
        (self.0 >> (Self::NODE_BITS + Self::WORD_BITS)) as u16
    }

    #[inline(always)]
    fn node(self, layout: &Layout) -> (&UnitLayout, &NodeLayout) {
        let unit = layout.table(self.table());
        (unit, &unit.nodes[(self.0 >> Self::WORD_BITS) as usize % (1 << Self::NODE_BITS)])
    }

    #[inline(always)]
    fn field_words(self) -> usize {
        self.0 as usize % (1 << Self::WORD_BITS)
    }
}

struct LongWrite {
    slot: Slot,
    node: NodePlace,
    words: Vec<u32>,
    long: Vec<u8>,
}

/// A spawn or a despawn of a writer's.
pub(crate) enum Lifecycle {
    Spawn { tag: u64, draft: DraftId, options: OwnedSpawnOptions },
    Despawn(ObjectId),
}

/// Longer than what it holds, so that a write need not fill its words twice.
struct Buffer {
    words: Vec<u32>,
    len: usize,
    /// The most that it has held since the last trim.
    peak: usize,
}

impl Buffer {
    fn clear(&mut self) {
        self.peak = self.peak.max(std::mem::take(&mut self.len));
    }

    /// Room for `count` more words, which [`Self::len`] does not count yet.
    #[inline(always)]
    fn spare(&mut self, count: usize) -> &mut [u32] {
        if self.words.len() < self.len + count {
            std::hint::cold_path();
            self.words.resize((2 * (self.len + count)).max(FIRST_BUFFER_WORDS), 0);
        }
        // There are more buffers than the processor follows by itself.
        prefetch_span(&self.words, self.len + 32, 1);
        &mut self.words[self.len..][..count]
    }
}

struct Buffers {
    /// By active shard. In the places of the resting ones are the stretches of pages.
    shards: [Buffer; SHARDS],
    used: ShardSet,
    longs: Vec<LongWrite>,
    lifecycle: Vec<Lifecycle>,
    drafts: Drafts,
    /// Stays empty: it stands in for the long field of the nodes that have none.
    no_long: Vec<u8>,
}

/// One thread's writes.
pub(crate) struct Staging(CachePadded<Buffers>);

impl Default for Staging {
    fn default() -> Self {
        Self(CachePadded::new(Buffers {
            shards: [const { Buffer { words: Vec::new(), len: 0, peak: 0 } }; SHARDS],
            used: ShardSet::default(),
            longs: Vec::new(),
            lifecycle: Vec::new(),
            drafts: Drafts::default(),
            no_long: Vec::new(),
        }))
    }
}

impl Staging {
    #[inline]
    fn staged(&self, shard: ShardId) -> &[u32] {
        let buffer = &self.0.shards[shard.index()];
        if self.0.used.has(shard) { &buffer.words[..buffer.len] } else { &[] }
    }

    /// Gives back the memory of a burst.
    pub fn trim(&mut self) {
        self.0.used = ShardSet::default();
        for buffer in &mut self.0.shards {
            buffer.clear();
            let peak = std::mem::take(&mut buffer.peak);
            if buffer.words.len() > KEPT_BUFFER_WORDS + 8 * peak {
                buffer.words = vec![0; 2 * peak];
            }
        }
    }

    pub fn has_lifecycle(&self) -> bool {
        !self.0.lifecycle.is_empty()
    }

    pub fn take_lifecycle(&mut self) -> (Vec<Lifecycle>, Drafts) {
        (std::mem::take(&mut self.0.lifecycle), std::mem::take(&mut self.0.drafts))
    }

    /// Takes the emptied buffers back.
    pub fn return_lifecycle(&mut self, buffers: (Vec<Lifecycle>, Drafts)) {
        (self.0.lifecycle, self.0.drafts) = buffers;
    }

    /// What applying it will take.
    pub fn cost(&self) -> Cost {
        WORD_COST * self.0.used.iter().map(|shard| self.staged(shard).len()).sum::<usize>()
    }
}

/// Lets one thread write while others do. See `Server::write_each` and `Server::with_writers`.
pub struct Writer<'a> {
    store: &'a Store,
    buffers: &'a mut Buffers,
    page_shift: u32,
    route: Option<WriteRoute<'a>>,
}

/// Where the last write went. Any live object of the server's with that type may be written there.
#[derive(Clone, Copy)]
struct WriteRoute<'a> {
    key: Key,
    type_index: u16,
    node: &'a NodeLayout,
    table: &'a Table,
    target: Target,
    is_updated: bool,
}

impl std::fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(store: &'a Store, Staging(buffers): &'a mut Staging) -> Self {
        // Emptied here and not when applied, as a panic of the game's also leaves writes behind.
        std::mem::take(&mut buffers.used).iter().for_each(|id| buffers.shards[id.index()].clear());
        buffers.longs.clear();
        buffers.lifecycle.clear();
        buffers.drafts.clear(usize::MAX);
        Self { store, buffers, page_shift: store.page_shift(), route: None }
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

    /// Like `Server::spawn`, but the object is made when all the writers are done, after their writes.
    /// `Server::spawned` then has its id, under `tag`.
    pub fn spawn<T: SyncTree>(&mut self, tag: u64, object: T) -> Result<(), Error> {
        self.spawn_with(tag, object, SpawnOptions::default())
    }

    /// Like [`Self::spawn`], with options. A bad value is an error here. Bad options and a full
    /// server are errors in `Server::spawned`.
    pub fn spawn_with<T: SyncTree>(
        &mut self,
        tag: u64,
        object: T,
        options: SpawnOptions,
    ) -> Result<(), Error> {
        let (draft, options) =
            (self.buffers.drafts.add(self.store, &object)?, OwnedSpawnOptions::new(options));
        self.buffers.lifecycle.push(Lifecycle::Spawn { tag, draft, options });
        Ok(())
    }

    /// Like `Server::despawn`, but the object ends when all the writers are done, after their writes.
    pub fn despawn(&mut self, object: ObjectId) -> Result<(), Error> {
        self.store.find(object)?;
        self.buffers.lifecycle.push(Lifecycle::Despawn(object));
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn stage<T: SyncData>(
        &mut self,
        object: ObjectId,
        node: Node<T>,
        value: &T,
    ) -> Result<(), Error> {
        let entry = self.store.find(object)?;
        let is_usual = entry.life == Life::Live && !entry.is_granted;
        let route = match &self.route {
            Some(route)
                if is_usual && route.type_index == entry.type_index && route.key == node.key =>
            {
                *route
            }
            _ => {
                let (key, layout) = (node.key, self.store.layout());
                let node = self.store.writable(layout, object, key, false)?;
                let Some(target) = Target::of(node) else {
                    return self.stage_long(object.slot(), node, &|out| value.write(out));
                };
                let table = &self.store.tables[usize::from(node.table)];
                let is_updated = usize::from(node.bit) < layout.table(node.table).updated_nodes;
                let route = WriteRoute {
                    key,
                    type_index: entry.type_index,
                    node,
                    table,
                    target,
                    is_updated,
                };
                self.route = is_usual.then_some(route);
                route
            }
        };
        let lane = *route.table.lanes.get(entry.row as usize).unwrap_or(&entry.leading);
        let (shard, head_words) = if lane.is_active() && route.is_updated {
            (lane.block().shard(), 2)
        } else {
            let page = route.table.pages[entry.row as usize / PAGE_ROWS];
            (ShardId::new((page >> self.page_shift) as usize, false), 3)
        };
        let (buffer, length) =
            (&mut self.buffers.shards[shard.index()], route.target.field_words());
        let words = buffer.spare(3 + length);
        words[..3].copy_from_slice(&[route.target.0, lane.to_word(), entry.row]);
        route.node.set.write(
            &mut words[head_words..][..length],
            &mut self.buffers.no_long,
            #[inline(always)]
            |out| value.write(out),
        )?;
        if buffer.len == 0 {
            self.buffers.used.insert(shard);
        }
        buffer.len += head_words + length;
        Ok(())
    }

    #[cold]
    fn stage_long(
        &mut self,
        slot: Slot,
        node: &NodeLayout,
        write: &dyn Fn(&mut FieldWriter),
    ) -> Result<(), Error> {
        let (mut words, mut long) = (vec![0; node.set.field_words], Vec::new());
        node.set.write(&mut words, &mut long, write)?;
        self.buffers.longs.push(LongWrite { slot, node: node.place(), words, long });
        Ok(())
    }
}

/// What one thread applies staged writes to.
enum Destination<'a> {
    Columns(&'a mut Shard),
    Rows { id: ShardId, pages: &'a mut [Page], log: &'a mut RowLog },
}

impl Destination<'_> {
    fn id(&self) -> ShardId {
        match self {
            Self::Columns(shard) => shard.id(),
            Self::Rows { id, .. } => *id,
        }
    }
}

/// By block: the chunks whose columns have been prefetched.
type Prefetched = [u8; CACHED_BLOCKS];

fn apply_to_columns(
    shard: &mut Shard,
    context: &ShardContext,
    mut writes: &[u32],
    prefetched: &mut Option<Prefetched>,
) {
    let mut ahead = writes;
    let mut look_ahead = |shard: &Shard| {
        if let &[target, lane, ..] = ahead {
            let at = BlockLane::from_word(lane);
            let chunk = 1 << (at.lane() / CHUNK_LANES);
            let chunks =
                prefetched.as_mut().map(|all| &mut all[at.block().index() % CACHED_BLOCKS]);
            if chunks.is_none_or(|chunks| std::mem::replace(chunks, *chunks | chunk) & chunk == 0) {
                shard.prefetch_write(at);
            }
            ahead = &ahead[2 + Target(target).field_words()..];
        }
    };
    (0..LOOKAHEAD / 2).for_each(|_| look_ahead(shard));
    while let &[first, ..] = writes {
        let (node, stride) = (Target(first).node(context.layout), 2 + Target(first).field_words());
        while let Some(([target, lane, fields @ ..], rest)) = writes.split_at_checked(stride)
            && *target == first
        {
            look_ahead(shard);
            shard.write(context, BlockLane::from_word(*lane), node, (fields, WriteMode::default()));
            writes = rest;
        }
    }
}

/// Each write's target, lane, row and fields.
fn row_writes(
    mut writes: &[u32],
) -> impl Iterator<Item = (Target, BlockLane, u32, &[u32])> + Clone {
    std::iter::from_fn(move || {
        let (&[target, lane, row], rest) = writes.split_first_chunk()?;
        let fields;
        (fields, writes) = rest.split_at(Target(target).field_words());
        Some((Target(target), BlockLane::from_word(lane), row, fields))
    })
}

impl Store {
    /// Applies the stagings, one after the other.
    pub fn apply(&mut self, stagings: &mut [Staging], team: Team, batches: &mut Batches) {
        self.apply_buffers(stagings, team, batches);
        for Staging(buffers) in stagings {
            for LongWrite { slot, node, words, long } in buffers.longs.drain(..) {
                self.write_with_long(slot, node, (&words, long));
            }
        }
    }

    fn apply_buffers(&mut self, stagings: &[Staging], team: Team, batches: &mut Batches) {
        let used = stagings.iter().fold(ShardSet::default(), |all, own| all.union(own.0.used));
        let (stretch, context, tables) =
            (1 << self.page_shift(), self.setting.context(), &self.tables);
        self.logged = self.logged.union(used.resting());
        let rows = self.pages.chunks_mut(stretch).zip(&mut self.logs).enumerate();
        let rows = rows.filter_map(|(index, (pages, log))| {
            let id = ShardId::from_index(index);
            used.has(id).then_some(Destination::Rows { id, pages, log })
        });
        let columns = self.shards.lend(used.active()).into_iter().map(Destination::Columns);
        let mut destinations: ArrayVec<_, SHARDS> = rows.chain(columns).collect();
        let staged = |id: ShardId| stagings.iter().map(move |staging| staging.staged(id));
        // Every staging has a like share, so a few of them tell the cost.
        let sample = stagings.len().div_ceil(4);
        let cost = |own: &Destination| {
            let words = staged(own.id()).step_by(sample).map(<[u32]>::len).sum::<usize>() * sample;
            Cost(300) + WORD_COST * words * if own.id().is_active() { 1 } else { 4 }
        };
        let costs: ArrayVec<_, SHARDS> = destinations.iter().map(cost).collect();
        batches.plan(team.batch_count(costs.iter().copied().sum()), costs.iter().copied());
        team.for_each(batches, &mut destinations[..], |destinations| {
            for destination in destinations {
                let id = destination.id();
                stagings.iter().for_each(|staging| prefetch(&staging.0.shards[id.index()]));
                staged(id)
                    .for_each(|writes| prefetch_all(&writes[..writes.len().min(FIRST_WORDS)]));
                match destination {
                    Destination::Columns(shard) => {
                        let count = |writes: &[u32]| {
                            writes.first().map_or(0, |&first| {
                                writes.len() / (2 + Target(first).field_words())
                            })
                        };
                        let fits = shard.prefetch_for(staged(id).map(count).sum());
                        let mut prefetched = fits.then_some([0; _]);
                        let mut buffers = staged(id).peekable();
                        while let Some(writes) = buffers.next() {
                            buffers.peek().into_iter().for_each(|next| prefetch_all(next));
                            apply_to_columns(shard, &context, writes, &mut prefetched);
                        }
                        shard.track_positions(&context);
                    }
                    Destination::Rows { pages, log, .. } => {
                        let page = |target: Target, row: u32| {
                            let table = &tables[usize::from(target.table())];
                            table.pages[row as usize / PAGE_ROWS] as usize % stretch
                        };
                        let writes = staged(id).flat_map(row_writes);
                        let mut ahead = writes.clone();
                        let mut look_ahead = |pages: &[Page]| {
                            if let Some((target, _, row, _)) = ahead.next() {
                                pages[page(target, row)].prefetch(row);
                            }
                        };
                        (0..LOOKAHEAD).for_each(|_| look_ahead(pages));
                        for (target, lane, row, fields) in writes {
                            look_ahead(pages);
                            let (node, write) =
                                (target.node(context.layout), (fields, WriteMode::default()));
                            pages[page(target, row)].write(
                                (row, lane),
                                node,
                                write,
                                (log, context.now),
                            );
                        }
                    }
                }
            }
        });
    }
}

//! Writes from many threads: each quantizes into buffers of its own, and then each shard of the
//! store takes its part of all of them.

use bytemuck::{Pod, Zeroable, cast, cast_slice};
use crossbeam::utils::CachePadded;

use super::page::{Change, Page, Tracking};
use super::{SHARDS, Store};
use crate::batch::{Batches, Cost};
use crate::error::Error;
use crate::ids::{ObjectId, ObjectType, Tick};
use crate::schema::{FieldWriter, Layout, Node, NodePlace, SyncData};

/// How many writes ahead a row is asked for. Its history is asked for half as far ahead.
const LOOKAHEAD: usize = 12;
const FIRST_BUFFER_WORDS: usize = 1024;
/// Room for a write of up to this size is made without a call.
const USUAL_WORDS: usize = 16;

/// Stands before the words of each staged write.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    /// Within the shard.
    page: u32,
    row: u32,
    bit: u16,
    words: u16,
}

const HEAD_WORDS: usize = size_of::<Head>() / 4;

struct LongWrite {
    row: u32,
    node: NodePlace,
    words: Vec<u32>,
    long: Vec<u8>,
}

/// One thread's writes, by shard.
pub(crate) struct Staging(CachePadded<Buffers>);

struct Buffers {
    shards: [Vec<u32>; SHARDS],
    longs: Vec<LongWrite>,
    /// Stays empty: it stands in for the long field of the nodes that have none.
    no_long: Vec<u8>,
}

impl Default for Staging {
    fn default() -> Self {
        Self(CachePadded::new(Buffers {
            shards: [const { Vec::new() }; SHARDS],
            longs: Vec::new(),
            no_long: Vec::new(),
        }))
    }
}

impl Staging {
    /// What applying it will take.
    pub fn cost(&self) -> Cost {
        Cost(4) * self.0.shards.iter().map(Vec::len).sum::<usize>()
    }
}

/// Lets one thread write while others do. See `Server::write_each` and `Server::with_writers`.
pub struct Writer<'a> {
    store: &'a Store,
    buffers: &'a mut Buffers,
}

impl std::fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(store: &'a Store, staging: &'a mut Staging) -> Self {
        // After a panic of the game's they hold writes, to rows that may have other objects by now.
        staging.0.shards.iter_mut().for_each(Vec::clear);
        staging.0.longs.clear();
        Self { store, buffers: &mut staging.0 }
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
        let (row, node) = self.store.writable(self.store.layout(), object, node.key, false)?;
        let words = node.field_words();
        if node.cell.is_some() {
            let (mut words, mut long) = (vec![0; words], Vec::new());
            FieldWriter::run(&node.set.fields, &mut words, &mut long, |out| value.write(out))?;
            let node = NodePlace { id: node.id, table: node.table, bit: node.bit };
            self.buffers.longs.push(LongWrite { row, node, words, long });
            return Ok(());
        }
        let page = self.store.page_number(node.table, row);
        let buffer = &mut self.buffers.shards[page % SHARDS];
        let start = buffer.len();
        if buffer.capacity() == 0 {
            buffer.reserve(FIRST_BUFFER_WORDS);
        }
        if words <= USUAL_WORDS - HEAD_WORDS {
            buffer.extend_from_slice(&[0; USUAL_WORDS]);
        }
        buffer.resize(start + HEAD_WORDS + words, 0);
        let (head, fields) = buffer[start..].split_at_mut(HEAD_WORDS);
        head.copy_from_slice(cast_slice(&[Head {
            page: (page / SHARDS) as u32,
            row,
            bit: node.bit.into(),
            words: words as u16,
        }]));
        FieldWriter::run(&node.set.fields, fields, &mut self.buffers.no_long, |out| {
            value.write(out)
        })
        .inspect_err(|_| buffer.truncate(start))
    }
}

/// Splits the first staged write off `buffer`.
#[inline(always)]
fn take_write<'a>(buffer: &mut &'a [u32]) -> Option<(Head, &'a [u32])> {
    let (&head, rest) = buffer.split_first_chunk::<HEAD_WORDS>()?;
    let head: Head = cast(head);
    let fields;
    (fields, *buffer) = rest.split_at(head.words.into());
    Some((head, fields))
}

fn apply_to_shard(
    pages: &mut [Page],
    mut buffer: &[u32],
    layout: &Layout,
    tick: Tick,
    tracking: &[Tracking],
) {
    let (mut rows_ahead, mut history_ahead) = (buffer, buffer);
    for step in 0..if buffer.is_empty() { 0 } else { usize::MAX } {
        if let Some((head, _)) = take_write(&mut rows_ahead) {
            pages[head.page as usize].row(head.row).prefetch();
        }
        if step >= LOOKAHEAD / 2
            && let Some((head, _)) = take_write(&mut history_ahead)
        {
            pages[head.page as usize].row(head.row).prefetch_history(tick);
        }
        if step >= LOOKAHEAD {
            let Some((head, fields)) = take_write(&mut buffer) else { return };
            let page = &mut pages[head.page as usize];
            let node = &layout.table(page.table).nodes[usize::from(head.bit)];
            page.write(
                head.row,
                node,
                fields,
                (tick, tracking[usize::from(page.table)]),
                Change::default(),
            );
        }
    }
}

impl Store {
    /// Applies and empties the stagings, one after the other, in up to `batch_count` threads.
    pub fn apply(&mut self, stagings: &mut [Staging], batches: &mut Batches, batch_count: usize) {
        let staged =
            |shard: usize| stagings.iter().map(move |staging| &staging.0.shards[shard][..]);
        batches.plan(
            batch_count,
            (0..SHARDS).map(|shard| Cost(staged(shard).map(<[u32]>::len).sum::<usize>() as u64)),
        );
        let (layout, tick, tracking) = (self.schema.layout(), self.tick, &self.tracking);
        batches.run(&mut self.shards, &mut vec![(); batch_count], |range, shards, ()| {
            for (shard, pages) in range.zip(shards) {
                staged(shard)
                    .for_each(|buffer| apply_to_shard(pages, buffer, layout, tick, tracking));
            }
        });
        for Staging(buffers) in stagings {
            buffers.shards.iter_mut().for_each(Vec::clear);
            for LongWrite { row, node, words, mut long } in buffers.longs.drain(..) {
                let schema = self.schema.clone();
                self.write(row, schema.layout().at(node), (&words, &mut long), Change::default());
            }
        }
    }
}

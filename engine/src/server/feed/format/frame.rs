//! A frame: what has happened in one region in one tick, or as a key frame all that is there.

use std::fmt;
use std::sync::Arc;

use super::stored::{Fault, Reader, Stored, Writer, stored_enum, stored_struct};
use super::ties::{Names, Ties};
use super::units::{Content, is_valid, put_unit, take_change, take_unit};
use crate::ids::{GroupId, NodeId, ObjectId, Slot, Tick, WorldId};
use crate::schema::{CallLayout, Invocation, Layout, NodePlace};
use crate::server::Recipients;
use crate::server::world::store::Cell;
use crate::server::world::{GroupKind, Template, World};

/// The part of a world that has frames of its own. An object is in one, with its sub-objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FeedRegion {
    /// Groups, archetypes and destroyed names.
    Global,
    /// The players of one edge. The origin's own count as those of edge 0.
    Players { edge: u16 },
    /// The objects that all players of a world have.
    World { world: WorldId },
    /// The objects that players have for being near.
    Area { world: WorldId, x: i64, y: i64 },
    /// The objects that only relations show, by the edge of their owner.
    Apart { edge: u16 },
}

stored_enum!(FeedRegion {
    0 Area { world, x, y },
    1 World { world },
    2 Players { edge },
    3 Apart { edge },
    4 Global,
});

impl fmt::Display for FeedRegion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Global => f.write_str("global"),
            Self::Players { edge } => write!(f, "players.{edge}"),
            Self::World { world } => write!(f, "world.{}", world.0),
            Self::Area { world, x, y } => write!(f, "area.{}.{x}.{y}", world.0),
            Self::Apart { edge } => write!(f, "apart.{edge}"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameHead {
    pub region: FeedRegion,
    /// The tick of the region's last change, as of this frame.
    pub changed: Tick,
    /// The ticks from the change that it builds on. Zero for a key frame, which builds on nothing.
    pub step: u64,
}

stored_struct!(FrameHead { region, changed, step });

impl FrameHead {
    pub fn is_key(self) -> bool {
        self.step == 0
    }

    /// Whether it is of use to one who has the region as of its change in `held`.
    pub fn follows(self, held: Option<Tick>) -> bool {
        match self.is_key() {
            true => held != Some(self.changed),
            false => held == Some(self.changed.back(self.step)),
        }
    }
}

/// A call, whoever makes it.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub object: ObjectId,
    pub type_index: u16,
    pub id: u16,
    pub words: Vec<u32>,
    pub long: Vec<u8>,
}

stored_struct!(Call { object, type_index, id, words, long });

impl From<Invocation> for Call {
    fn from(Invocation { object, id, type_index, words, long, .. }: Invocation) -> Self {
        Self { object, type_index, id, words, long }
    }
}

impl Call {
    /// Fails unless it fits the schema.
    pub fn layout<'a>(&self, layout: &'a Layout) -> Result<&'a CallLayout, Fault> {
        let calls = layout.types.get(usize::from(self.type_index)).map(|own| &own.calls);
        let own = calls.and_then(|calls| calls.iter().find(|own| own.id == self.id));
        let fits = |CallLayout { set, .. }: &&CallLayout| {
            set.specs.len() == self.words.len()
                && is_valid(&set.specs, &self.words, 0..self.words.len())
                && self.long.len() <= set.long_bytes.unwrap_or(0) as usize
        };
        own.filter(fits).ok_or(Fault::Malformed)
    }
}

impl Stored for Recipients {
    fn put(&self, out: &mut Writer) {
        out.put(&match *self {
            Self::All => (true, None),
            Self::AllExcept(player) => (true, Some(player)),
            Self::Owner => (false, None),
            Self::Player(player) => (false, Some(player)),
        });
    }

    fn take(input: &mut Reader) -> Result<Self, Fault> {
        Ok(match input.take()? {
            (true, player) => Option::map_or(player, Self::All, Self::AllExcept),
            (false, player) => player.map_or(Self::Owner, Self::Player),
        })
    }
}

/// One of the server's calls. `serial` is its place among those of the tick, in all regions.
pub(crate) struct TickCall {
    pub serial: u32,
    pub call: Call,
    pub recipients: Recipients,
}

stored_struct!(TickCall { serial, call, recipients });

/// A whole object.
pub(crate) struct Record {
    pub object: ObjectId,
    pub state: Template,
    pub ties: Ties,
    pub names: Option<Box<Names>>,
}

fn put_template(out: &mut Writer, layout: &Layout, template: &Template) {
    out.put(&template.type_index);
    let tables = layout.object_type(template.type_index).tables.clone();
    for (table, (words, cells)) in tables.zip(&template.units) {
        put_unit(out, layout.table(table), words, cells);
    }
}

fn take_template(input: &mut Reader, layout: &Layout, tick: Tick) -> Result<Template, Fault> {
    let type_index = input.take::<u16>()?;
    let tables = layout.types.get(usize::from(type_index)).ok_or(Fault::Malformed)?.tables.clone();
    input.charge(tables.len() * size_of::<(Vec<u32>, Vec<Cell>)>())?;
    let mut units = Vec::with_capacity(tables.len());
    for table in tables {
        units.push(take_unit(input, layout.table(table), tick)?);
    }
    Ok(Template { type_index, units })
}

fn take_ties(input: &mut Reader) -> Result<Ties, Fault> {
    Some(input.take()?).filter(Ties::is_valid).ok_or(Fault::Malformed)
}

impl Record {
    pub fn of(world: &World, slot: Slot) -> Self {
        let (object, state) = (world.store.id_at(slot), Template::of(&world.store, slot));
        Self { object, state, ties: Ties::of(world, slot), names: Names::of(world, slot) }
    }

    pub fn put(&self, out: &mut Writer, layout: &Layout) {
        out.put(&self.object);
        put_template(out, layout, &self.state);
        out.put(&self.ties);
        out.put(&self.names);
    }

    /// The same bytes, straight from the world.
    #[inline]
    pub fn put_from(out: &mut Writer, world: &World, slot: Slot) {
        out.put(&world.store.id_at(slot));
        out.put(&world.store.slot(slot).type_index);
        for unit in world.store.units(slot) {
            put_unit(out, unit.layout, &unit.values(), unit.cells());
        }
        out.put(&Ties::of(world, slot));
        out.put(&Names::of(world, slot));
    }

    fn take(input: &mut Reader, layout: &Layout, tick: Tick) -> Result<Self, Fault> {
        let (object, state) = (input.take()?, take_template(input, layout, tick)?);
        let (ties, names) = (take_ties(input)?, input.take::<Option<Box<Names>>>()?);
        let is_valid = names.iter().all(|names| names.is_valid());
        is_valid.then_some(Self { object, state, ties, names }).ok_or(Fault::Malformed)
    }
}

/// The change of a node of a large unit.
pub(crate) struct NodeChange {
    pub object: ObjectId,
    pub place: NodePlace,
    pub words: Vec<u32>,
    pub content: Option<Content>,
}

/// How often something was in the frames, and its bits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Count {
    pub count: u64,
    pub bits: u64,
}

impl Count {
    #[inline(always)]
    pub(super) fn add(&mut self, counts: bool, bits: u64) {
        self.count += u64::from(counts);
        self.bits += bits;
    }
}

#[derive(Clone, Default)]
pub(crate) struct TypeTally {
    pub records: Count,
    pub calls: Count,
    /// Those of starting and stopping to move, and of the codes.
    pub upkeep_bits: u64,
}

/// Where the bits of the frames have gone.
#[derive(Clone)]
pub(crate) struct Tally {
    pub types: Vec<TypeTally>,
    /// By ordinal.
    pub nodes: Vec<Count>,
    pub player_bytes: u64,
    /// Those of the key frames that were of no use, as the region was known.
    pub key_bytes: u64,
}

impl Tally {
    pub fn new(layout: &Layout) -> Self {
        let types = vec![TypeTally::default(); layout.types.len()];
        Self {
            types,
            nodes: vec![Count::default(); layout.node_count],
            player_bytes: 0,
            key_bytes: 0,
        }
    }
}

/// What the frames of one tick say about objects, besides their movers.
#[derive(Default)]
pub(crate) struct News {
    /// Each has left its region, and if true was despawned.
    pub left: Vec<(ObjectId, bool)>,
    pub arrived: Vec<Record>,
    /// The last states of objects that were called and then despawned.
    pub dying: Vec<Record>,
    pub ties: Vec<(ObjectId, Ties)>,
    pub changes: Vec<NodeChange>,
    pub calls: Vec<TickCall>,
}

impl News {
    /// Adds those of one frame, whose cells count as written in `tick`.
    pub fn take(
        &mut self,
        input: &mut Reader,
        (layout, tick): (&Layout, Tick),
        tally: &mut Tally,
    ) -> Result<(), Fault> {
        input.take_each(&mut self.left, Reader::take)?;
        for records in [&mut self.arrived, &mut self.dying] {
            input.take_each(records, |input| {
                let (start, record) = (input.bits.position(), Record::take(input, layout, tick)?);
                let own = &mut tally.types[usize::from(record.state.type_index)];
                own.records.add(true, input.bits.position() - start);
                Ok(record)
            })?;
        }
        input.take_each(&mut self.ties, |input| Ok((input.take()?, take_ties(input)?)))?;
        input.take_each(&mut self.changes, |input| {
            let start = input.bits.position();
            let (object, (type_index, id)) = (input.take()?, input.take::<(u16, u16)>()?);
            let is_known = usize::from(type_index) < layout.types.len();
            let node = is_known.then(|| layout.node_by_id(type_index, NodeId(id))).flatten();
            let node =
                node.filter(|own| layout.table(own.table).is_large).ok_or(Fault::Malformed)?;
            let (words, content) = take_change(input, node)?;
            tally.nodes[node.ordinal as usize].add(true, input.bits.position() - start);
            Ok(NodeChange { object, place: node.place(), words, content })
        })?;
        input.take_each(&mut self.calls, |input| {
            let (start, own) = (input.bits.position(), input.take::<TickCall>()?);
            own.call.layout(layout)?;
            tally.types[usize::from(own.call.type_index)]
                .calls
                .add(true, input.bits.position() - start);
            Ok(own)
        })
    }
}

/// The frame of [`FeedRegion::Global`].
#[derive(Default)]
pub(crate) struct Globals {
    /// No id of an object, a player or a group has had a higher one.
    pub generation: u32,
    /// Without a kind, it was removed.
    pub groups: Vec<(GroupId, Option<GroupKind>)>,
    /// Whether each name of a placed object is destroyed.
    pub names: Vec<(Arc<str>, bool)>,
    pub templates: Vec<(Arc<str>, Arc<Template>)>,
}

impl Globals {
    pub fn put(&self, out: &mut Writer, layout: &Layout) {
        out.put(&self.generation);
        out.put(&self.groups);
        out.put(&self.names);
        out.put_each(&self.templates, |out, (path, template)| {
            out.put(path);
            put_template(out, layout, template);
        });
    }

    pub fn take(input: &mut Reader, (layout, tick): (&Layout, Tick)) -> Result<Self, Fault> {
        let (generation, groups, names) = (input.take()?, input.take()?, input.take()?);
        let mut templates = Vec::new();
        input.take_each(&mut templates, |input| {
            Ok((input.take()?, Arc::new(take_template(input, layout, tick)?)))
        })?;
        Ok(Self { generation, groups, names, templates })
    }
}

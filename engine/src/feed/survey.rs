//! What a recording holds, and where its bytes go.

use std::io::{Read, Seek};

use super::{FeedError, Recording};
use crate::ids::{NodeId, ObjectType, Tick};
use crate::server::{Config, Threads};

/// What a recording holds, and where its bytes go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// `Server::world_digest` of the last world.
    pub world_digest: u64,
    /// The players in the last tick.
    pub players: usize,
    /// Those of the key frames after the first round, which serve only for seeking.
    pub key_frame_bytes: u64,
    /// Those of the players' viewpoints, worlds and groups.
    pub player_bytes: u64,
    /// In the order of the schema.
    pub types: Vec<TypeSurvey>,
}

/// One type in a [`Survey`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeSurvey {
    /// Its id.
    pub object_type: ObjectType,
    /// Its name.
    pub name: String,
    /// Its objects in the last tick.
    pub objects: usize,
    /// The times that one was written whole: at the start, at its spawn, and when it changed its region.
    pub records: u64,
    /// Their bytes.
    pub record_bytes: u64,
    /// Those of objects that start or stop changing. A start has the first change.
    pub upkeep_bytes: u64,
    /// The server's calls.
    pub calls: u64,
    /// Their bytes.
    pub call_bytes: u64,
    /// By their ids.
    pub nodes: Vec<NodeSurvey>,
}

/// One node in a [`TypeSurvey`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeSurvey {
    /// Its id.
    pub node: NodeId,
    /// Its name.
    pub name: String,
    /// Its changes, apart from those that came in a record or a start.
    pub changes: u64,
    /// Their bytes.
    pub bytes: u64,
}

impl<R: Read + Seek> Recording<R> {
    /// Reads every tick, and so also finds any damage.
    pub fn survey(&mut self) -> Result<Survey, FeedError> {
        let (header, ticks) =
            (self.header().clone(), [self.first_tick(), self.clamp(Tick(u64::MAX))?]);
        let mirror = self.skim_whole(&header, Config::default().threads(Threads::Inline), ticks)?;
        let (layout, tally) = (header.schema().layout(), mirror.tally());
        let types =
            layout.types.iter().zip(&layout.defs).zip(&tally.types).map(|((own, def), counts)| {
                let nodes = own.nodes.iter().map(|&place| layout.at(place)).map(|node| {
                    let own = tally.nodes[node.ordinal as usize];
                    NodeSurvey {
                        node: node.id,
                        name: node.name.clone(),
                        changes: own.count,
                        bytes: own.bits / 8,
                    }
                });
                TypeSurvey {
                    object_type: own.id,
                    name: def.name.clone(),
                    objects: 0,
                    records: counts.records.count,
                    record_bytes: counts.records.bits / 8,
                    upkeep_bytes: counts.upkeep_bits / 8,
                    calls: counts.calls.count,
                    call_bytes: counts.calls.bits / 8,
                    nodes: nodes.collect(),
                }
            });
        let mut types = Vec::from_iter(types);
        for id in mirror.objects().filter_map(|object| mirror.object_type(object)) {
            types[usize::from(layout.type_by_id(id)?)].objects += 1;
        }
        let (world_digest, players) = (mirror.world_digest(), mirror.origin_players().count());
        Ok(Survey {
            world_digest,
            players,
            key_frame_bytes: tally.key_bytes,
            player_bytes: tally.player_bytes,
            types,
        })
    }
}

//! An origin and its edges, over any transport that has subjects. It may lose messages.

#[cfg(feature = "schema-file")]
mod assembly;
#[cfg(feature = "schema-file")]
mod edge;
#[cfg(feature = "schema-file")]
mod gateway;
mod link;
mod messages;
mod origin;
#[cfg(feature = "schema-file")]
mod relay;
mod remote;
mod stream;

use std::collections::VecDeque;

#[cfg(feature = "schema-file")]
pub use self::edge::{Edge, EdgeConfig, EdgeStats};
#[cfg(feature = "schema-file")]
pub use self::gateway::{Gateway, Knock};
use self::link::Link;
pub use self::messages::Subject;
pub(crate) use self::messages::{Order, weight};
pub use self::origin::EdgeJoin;
use super::Feed;
use crate::ids::{Tick, Time};
use crate::server::batch::{Batches, Cost, Team};
use crate::server::world::World;

/// Finding one player's regions, and listing one region for one edge.
const PLAYER_COST: Cost = Cost(150);
const REGION_COST: Cost = Cost(60);

/// The origin's end.
pub(crate) struct Edges {
    run: u64,
    header: Vec<u8>,
    /// A region that an edge no longer needs is sent for this much longer, as a player may turn back.
    kept_ticks: u64,
    /// By their number, less one.
    links: Vec<Option<Link>>,
    joins: VecDeque<EdgeJoin>,
    /// The messages to edges that have no link: for the next tick, and those of the last.
    farewells: [Vec<(u64, Vec<u8>)>; 2],
    /// The jobs whose delta some edge subscribes to.
    published: Vec<u32>,
    batches: Batches,
}

fn cost_of(link: &Option<Link>) -> Cost {
    link.iter()
        .map(|link| PLAYER_COST * link.players.len() + REGION_COST * (link.region_count() + 8))
        .sum()
}

impl Edges {
    pub fn cost(&self) -> Cost {
        self.links.iter().map(cost_of).sum()
    }

    fn for_each_link(&mut self, team: Team, work: impl Fn(&mut Link, &[u8]) + Sync) {
        self.batches.plan(team.batch_count(self.cost()), self.links.iter().map(cost_of));
        team.for_each(&self.batches, &mut self.links[..], |links| {
            links.iter_mut().flatten().for_each(|link| work(link, &self.header))
        });
    }

    pub(super) fn ask_for_keys(
        &mut self,
        feed: &mut Feed,
        world: &World,
        (team, now): (Team, Time),
    ) {
        let (shared, kept_ticks) = (&*feed, self.kept_ticks);
        self.for_each_link(team, |link, _| link.plan(shared, world, (now, kept_ticks)));
        let new = self.links.iter().flatten().flat_map(|link| &link.new);
        new.for_each(|&id| feed.job(id).wants_key = true);
    }

    pub(super) fn pack(
        &mut self,
        feed: &Feed,
        tick: Tick,
        (team, now, simulated): (Team, Time, Time),
    ) {
        self.for_each_link(team, |link, header| link.pack(feed, header, (tick, simulated, now)));
        let mut is_wanted = vec![false; feed.jobs.len()];
        let published = self.links.iter().flatten().flat_map(|link| &link.published);
        published.for_each(|&index| is_wanted[index as usize] = true);
        self.published.clear();
        self.published.extend((0..).zip(is_wanted).filter(|own| own.1).map(|own| own.0));
        self.farewells = [Vec::new(), std::mem::take(&mut self.farewells[0])];
    }
}

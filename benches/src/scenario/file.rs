//! Reads a scenario file's top level, its world and its links.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use syncgrove::__private::read_toml;
use syncgrove::__private::table::{Item, Read, Table};
use syncgrove::{Grid, Plane, Schema};

use super::group::{Group, read_groups};
use super::shape::Shape;
use super::walker::Land;
use super::{ScenarioFile, World, read_text};
use crate::method::{MAX_PLAYERS, MAX_TICKS};
use crate::network::MAX_DELAY_MILLIS;
use crate::{LinkShare, Network};

const VERSION: i128 = 1;
const TOP_KEYS: &[&str] = &["version", "schema", "world", "objects", "link"];
const WORLD_KEYS: &[&str] = &[
    "players",
    "side",
    "up",
    "view_radius",
    "cell_size",
    "crowds",
    "crowd_radius",
    "teams",
    "tick_rate",
    "ticks",
    "budget_kbit",
    "uplink_kbit",
];
const LINK_KEYS: &[&str] =
    &["weight", "rtt_ms", "jitter_ms", "loss", "duplicate", "reorder", "budget_kbit"];

const MAX_LINKS: usize = 256;
const METRES: RangeInclusive<f64> = 0.1..=1e6;
const USUAL_SIDE: f64 = 1024.0;

/// The optional keys of a table that may itself be absent.
#[derive(Clone, Copy)]
pub(super) struct Keys<'a>(pub Option<Table<'a>>);

impl<'a> Keys<'a> {
    pub fn get(self, key: &str) -> Option<Item<'a>> {
        self.0?.get(key)
    }

    pub fn number(self, key: &str, range: RangeInclusive<f64>) -> Read<Option<f64>> {
        self.get(key).map(|item| within(item, key, item.float()?, range)).transpose()
    }

    pub fn count(self, key: &str, range: RangeInclusive<u32>) -> Read<Option<u32>> {
        let range = i128::from(*range.start())..=i128::from(*range.end());
        self.get(key).map(|item| Ok(within(item, key, item.int()?, range)? as u32)).transpose()
    }

    pub fn share(self, key: &str) -> Read<Option<f64>> {
        let read = |item: Item| match item.float()? {
            share @ 0.0..=1.0 => Ok(share),
            _ => item.fail(format!("`{key}` is a number from 0 to 1: write 0.05 for 5%")),
        };
        self.get(key).map(read).transpose()
    }

    pub fn millis(self, key: &str, most: f64) -> Read<Option<Duration>> {
        Ok(self.number(key, 0.0..=most)?.map(|millis| Duration::from_micros((millis * 1e3) as u64)))
    }
}

pub(super) fn within<T: PartialOrd + Display>(
    item: Item,
    key: &str,
    number: T,
    range: RangeInclusive<T>,
) -> Read<T> {
    if range.contains(&number) {
        return Ok(number);
    }
    let (least, most) = range.into_inner();
    item.fail(format!("`{key}` cannot be {number}: choose from {least} to {most}"))
}

/// `folder` is where the file is.
pub(super) fn read(name: &str, text: &str, folder: &Path) -> Result<ScenarioFile> {
    let schema = match read_toml(text, read_head)? {
        None => Schema::from_toml_ignoring(text, TOP_KEYS)?,
        Some(path) => {
            let path = folder.join(path);
            let read = || anyhow::Ok(Schema::from_toml(&read_text(&path)?)?);
            read().with_context(|| format!("the schema {}", path.display()))?
        }
    };
    let shapes: Vec<_> = schema.types().iter().map(Shape::of).collect();
    Ok(read_toml(text, |file| {
        let keys = Keys(file.get("world").map(|item| item.table("`[world]`")).transpose()?);
        keys.0.map_or(Ok(()), |table| table.allow(&[WORLD_KEYS]))?;
        let tick_rate = keys.number("tick_rate", 1.0..=240.0)?.unwrap_or(30.0);
        let planes = [("z", Plane::Xy), ("y", Plane::Xz)];
        let plane = keys.get("up").map_or(Ok(Plane::Xy), |item| item.choice(&planes))?;
        let groups = read_groups(file, &shapes, tick_rate, plane)?;
        let mut grid = Grid::default();
        grid.plane = plane;
        grid.cell_size = keys.number("cell_size", METRES)?.unwrap_or(grid.cell_size);
        let world = World {
            players: keys.count("players", 1..=MAX_PLAYERS as u32)?.unwrap_or(16),
            teams: keys.count("teams", 1..=1000)?.unwrap_or(2),
            tick_rate,
            ticks: keys.count("ticks", 1..=MAX_TICKS)?.unwrap_or(120),
            view_radius: keys.number("view_radius", METRES)?,
            budget_kbit: keys.count("budget_kbit", 1..=u32::MAX)?,
            uplink_kbit: keys.count("uplink_kbit", 1..=u32::MAX)?,
            grid,
            land: read_land(file, keys, (&groups, &shapes), plane)?,
        };
        let links = read_links(file)?;
        Ok(ScenarioFile { name: name.into(), schema, shapes, world, groups, links })
    })?)
}

/// Checks the top level, and returns the path of the schema file if there is one.
fn read_head(file: Table) -> Read<Option<String>> {
    // A newer file is likely to have unknown keys, so its version is the better message.
    if let Some(item) = file.get("version")
        && item.int()? != VERSION
    {
        return item.fail(format!(
            "this release reads version {VERSION}, not {}: update it, or write {VERSION}",
            item.int()?
        ));
    }
    file.allow(&[TOP_KEYS, &["type"]])?;
    file.need("version", "1")?;
    let Some(path) = file.get("schema") else { return Ok(None) };
    file.conflict("schema", &["type"])?;
    Ok(Some(path.text()?.into()))
}

/// The world is a square in the middle of what the positions of all its objects can hold.
fn read_land(
    file: Table,
    keys: Keys,
    (groups, shapes): (&[Group], &[Shape]),
    plane: Plane,
) -> Read<Land> {
    let mut room = [(f64::NEG_INFINITY, f64::INFINITY); 2];
    for ranges in groups.iter().filter_map(|group| shapes[group.shape].ranges(plane)) {
        for ((low, high), (min, max)) in room.iter_mut().zip(ranges) {
            (*low, *high) = (low.max(min), high.min(max));
        }
    }
    let widest = room.map(|(low, high)| high - low).into_iter().fold(f64::INFINITY, f64::min);
    if widest <= 0.0 {
        let cause = "the positions of these types have no place in common: widen a `range`";
        return file.need("objects", "")?.fail(cause);
    }
    let side = keys.number("side", METRES)?.unwrap_or(widest.min(USUAL_SIDE));
    if let Some(item) = keys.get("side").filter(|_| side > widest) {
        return item.fail(format!(
            "the positions' ranges hold a side of only {widest} m: lower `side`, or widen them"
        ));
    }
    Ok(Land {
        centre: room
            .map(|(low, high)| Some(low.midpoint(high)).filter(|m| m.is_finite()))
            .map(Option::unwrap_or_default),
        side,
        crowds: keys.count("crowds", 1..=10_000)?.unwrap_or(1),
        crowd_radius: keys.number("crowd_radius", METRES)?.unwrap_or(30.0).min(side / 2.0),
    })
}

fn read_links(file: Table) -> Read<Vec<LinkShare>> {
    let mut places = 0..MAX_LINKS;
    file.tables("link", "`[[link]]`", |table| {
        if places.next().is_none() {
            return table.fail(format!("a file can have at most {MAX_LINKS} links: merge some"));
        }
        table.allow(&[LINK_KEYS])?;
        let keys = Keys(Some(table));
        Ok(LinkShare {
            weight: keys.number("weight", 0.0001..=1e6)?.unwrap_or(1.0),
            network: Network {
                round_trip: keys.millis("rtt_ms", MAX_DELAY_MILLIS)?,
                jitter: keys.millis("jitter_ms", MAX_DELAY_MILLIS)?.unwrap_or_default(),
                loss: keys.share("loss")?.unwrap_or(0.0),
                duplication: keys.share("duplicate")?.unwrap_or(0.0),
                reordering: keys.share("reorder")?.unwrap_or(0.0),
                traces: None,
            },
            budget_kbit: keys.count("budget_kbit", 1..=u32::MAX)?,
        })
    })
}

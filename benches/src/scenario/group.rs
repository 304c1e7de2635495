//! The `[[objects]]` tables: how many objects of a type there are, and what they do.

use std::time::Duration;

use anyhow::{Result, ensure};
use syncgrove::__private::table::{Item, Read, Table};
use syncgrove::{Plane, ResourcePolicy};

use super::file::{Keys, within};
use super::shape::{Leaf, Shape};
use crate::Overrides;
use crate::seeded::{MAX_CHURN, MAX_OBJECTS};

const KEYS: &[&str] = &[
    "type",
    "count",
    "avatars",
    "changes_per_second",
    "reordered_share",
    "churn_per_second",
    "load_ms",
];
/// Only for a type with a position.
const PLACE_KEYS: &[&str] = &["moving_share", "speed", "crowded_share"];

const MAX_GROUPS: usize = 4096;
/// A run stops waiting for a replica after 30 s without news.
const MAX_WAIT_SECONDS: f64 = 20.0;
const MAX_SPEED: f64 = 10_000.0;
/// In metres per second.
pub(super) const USUAL_SPEEDS: (f64, f64) = (1.0, 10.0);

#[derive(Clone, Debug)]
pub(super) struct Group {
    /// The type's place in the schema.
    pub shape: usize,
    /// Avatars get theirs from [`resized`].
    pub count: u32,
    pub is_avatars: bool,
    pub moving_share: f64,
    pub speeds: (f64, f64),
    pub crowded_share: f64,
    /// For each object, by leaf.
    pub changes_per_second: Vec<f64>,
    /// Of the changes of its lists, those that move an element.
    pub reordered_share: f64,
    /// For the whole group.
    pub churn_per_second: f64,
    pub load: Option<Duration>,
}

pub(super) fn read_groups(
    file: Table,
    shapes: &[Shape],
    tick_rate: f64,
    plane: Plane,
) -> Read<Vec<Group>> {
    let Some(first) = shapes.first() else {
        return file.fail("the file has no types: add a `[[type]]`, or `schema = \"FILE\"`");
    };
    let names: Vec<_> = shapes.iter().map(|shape| shape.name.as_str()).zip(0..).collect();
    let (mut places, mut total, mut has_avatars) = (0..MAX_GROUPS, 0, false);
    let groups = file.tables("objects", "`[[objects]]`", |table| {
        if places.next().is_none() {
            return table.fail(format!("a file can have at most {MAX_GROUPS} of these tables"));
        }
        table.allow(&[KEYS, PLACE_KEYS])?;
        let named = table.need("type", &format!("{:?}", first.name))?;
        let index: usize = named.choice(&names)?;
        if shapes[index + 1..].iter().any(|other| other.name == shapes[index].name) {
            return named.fail("two types have this name: rename one");
        }
        check_shape(&shapes[index], tick_rate, plane).or_else(|cause| named.fail(cause))?;
        let group = read_group(table, (index, &shapes[index]), tick_rate)?;
        if group.is_avatars && std::mem::replace(&mut has_avatars, true) {
            let cause = "an earlier table has the avatars: give this one a `count`";
            return table.need("avatars", "")?.fail(cause);
        }
        total += group.count;
        if total > MAX_OBJECTS {
            let cause = format!("this makes {total} objects, and the limit is {MAX_OBJECTS}");
            return table.need("count", "")?.fail(cause);
        }
        Ok(group)
    })?;
    if total == 0 && !has_avatars {
        return file.fail(format!(
            "the file has no objects: add `[[objects]]`, with `type = {:?}` and `count = 100`",
            first.name
        ));
    }
    Ok(groups)
}

fn check_shape(shape: &Shape, tick_rate: f64, plane: Plane) -> Result<(), String> {
    let level = shape.slowest_level;
    if shape.leaves.is_empty() {
        Err("this type has nothing to replicate: give it a `[[type.node]]`".into())
    } else if plane == Plane::Xz && shape.position.as_ref().is_some_and(|axes| axes.len() < 3) {
        Err("this type's position has no z, so y cannot be up: remove `up`".into())
    } else if f64::from(1 << level) / tick_rate > MAX_WAIT_SECONDS {
        Err(format!(
            "this type has a unit of level {level}, which sends less than once in \
             {MAX_WAIT_SECONDS} s: lower it, or raise `tick_rate`"
        ))
    } else {
        Ok(())
    }
}

fn read_group(table: Table, (index, shape): (usize, &Shape), tick_rate: f64) -> Read<Group> {
    let (keys, name) = (Keys(Some(table)), &shape.name);
    let is_avatars = table.flag("avatars")?;
    if is_avatars {
        table.conflict("avatars", &["count", "churn_per_second"])?;
    } else {
        table.need("count", "100")?;
    }
    table.refuse(
        |key| {
            shape.position.is_none()
                && (PLACE_KEYS.contains(&key) || is_avatars && key == "avatars")
        },
        |key| format!("`{key}` needs a position: give a vector of `{name}` `position = true`"),
    )?;
    table.refuse(
        |key| !shape.can_move() && ["moving_share", "speed"].contains(&key),
        |key| format!("the position of `{name}` is fixed at spawn: remove `{key}`"),
    )?;
    table.refuse(
        |key| shape.resources == ResourcePolicy::Cancel && key == "load_ms",
        |_| format!("`{name}` cancels a spawn that must wait, and would never arrive: remove this"),
    )?;
    table.refuse(
        |key| key == "reordered_share" && !shape.leaves.iter().any(Leaf::is_list),
        |key| format!("`{name}` has no list: remove `{key}`"),
    )?;
    let count = keys.count("count", 0..=MAX_OBJECTS)?.unwrap_or(0);
    let most_churn = f64::from(count.min(MAX_CHURN)) * tick_rate;
    let changes = table.get("changes_per_second").map(|item| read_changes(item, shape, tick_rate));
    Ok(Group {
        shape: index,
        count,
        is_avatars,
        moving_share: keys.share("moving_share")?.unwrap_or(shape.can_move().into()),
        speeds: read_speeds(table.get("speed"), shape.top_speed)?,
        crowded_share: keys.share("crowded_share")?.unwrap_or(0.0),
        changes_per_second: changes.transpose()?.unwrap_or_else(|| vec![0.0; shape.leaves.len()]),
        reordered_share: keys.share("reordered_share")?.unwrap_or(0.0),
        churn_per_second: keys.number("churn_per_second", 0.0..=most_churn)?.unwrap_or(0.0),
        load: keys.millis("load_ms", MAX_WAIT_SECONDS * 1e3)?,
    })
}

/// `top` is the most that the type's velocity can hold.
fn read_speeds(item: Option<Item>, top: f64) -> Read<(f64, f64)> {
    let Some(item) = item else { return Ok((USUAL_SPEEDS.0.min(top), USUAL_SPEEDS.1.min(top))) };
    let speed = |item: Item| match within(item, "speed", item.float()?, 0.0..=MAX_SPEED)? {
        speed if speed <= top => Ok(speed),
        _ => item.fail(format!("the type's velocity ends at {top} m/s: lower this, or widen it")),
    };
    match if item.is_list() { item.pair(speed)? } else { (speed(item)?, speed(item)?) } {
        (slowest, fastest) if slowest <= fastest => Ok((slowest, fastest)),
        (fastest, slowest) => item.fail(format!("write the lower first: `[{slowest}, {fastest}]`")),
    }
}

/// One rate for all nodes, or a table of rates by the name of a node or of a parent.
fn read_changes(item: Item, shape: &Shape, tick_rate: f64) -> Read<Vec<f64>> {
    let rate = |item: Item| match item.float()? {
        rate if rate > tick_rate => item.fail(format!(
            "a node changes at most once in a tick: write up to {tick_rate}, or raise `tick_rate`"
        )),
        rate => within(item, "changes_per_second", rate, 0.0..=tick_rate),
    };
    if !item.is_table() {
        let rate = rate(item)?;
        return Ok(shape.leaves.iter().map(|leaf| rate * f64::from(leaf.can_change())).collect());
    }
    let table = item.table("`changes_per_second`, which takes the names of nodes")?;
    let mut names: Vec<_> = shape.leaves.iter().flat_map(|leaf| leaf.names()).collect();
    names.sort_unstable();
    names.dedup();
    table.allow(&[&names])?;
    let changing = || shape.leaves.iter().filter(|leaf| leaf.can_change());
    table.refuse(
        |key| changing().all(|leaf| leaf.names().all(|name| name != key)),
        |key| format!("`{key}` is fixed at spawn, or changes only by moving: remove it"),
    )?;
    let rates = shape.leaves.iter().map(|leaf| {
        let nearest = leaf.names().find_map(|name| table.get(name));
        nearest.filter(|_| leaf.can_change()).map_or(Ok(0.0), rate)
    });
    rates.collect()
}

/// The groups with the counts that the flags ask for, avatars first.
pub(super) fn resized(
    groups: &[Group],
    overrides: Overrides,
    players: u32,
    tick_rate: f64,
) -> Result<Vec<Group>> {
    ensure!(overrides.moving.is_none(), "--moving does not apply to a file: set `moving_share`");
    let mut groups = groups.to_vec();
    groups.sort_by_key(|group| !group.is_avatars);
    let first_other = groups.partition_point(|group| group.is_avatars);
    let (avatars, others) = groups.split_at_mut(first_other);
    avatars.iter_mut().for_each(|group| group.count = players);

    if let Some(objects) = overrides.objects {
        let least = avatars.first().map_or(0, |group| group.count);
        ensure!(
            (least.max(1)..=MAX_OBJECTS).contains(&objects),
            "--objects must be from {} to {MAX_OBJECTS}, avatars included, not {objects}",
            least.max(1)
        );
        let (wanted, stated) = (objects - least, others.iter().map(|it| it.count).sum::<u32>());
        ensure!(stated > 0 || wanted == 0, "--objects needs a table with a `count` to scale");
        // Rounding the running sum makes the total exact.
        let scaled = |sum: u32| u64::from(sum) * u64::from(wanted) / u64::from(stated.max(1));
        let mut sum = 0;
        for group in others.iter_mut().filter(|group| group.count > 0) {
            let count = (scaled(sum + group.count) - scaled(sum)) as u32;
            sum += group.count;
            group.churn_per_second *= f64::from(count) / f64::from(group.count);
            group.count = count;
        }
    }
    if let Some(churn) = overrides.churn {
        let has_own = others.iter().any(|group| group.churn_per_second > 0.0);
        let weight =
            |group: &Group| if has_own { group.churn_per_second } else { group.count.into() };
        let total: f64 = others.iter().map(weight).sum();
        let churning = others.iter().filter(|group| weight(group) > 0.0);
        let limits = churning.map(|group| f64::from(group.count) * total / weight(group));
        let most = limits.reduce(f64::min).unwrap_or(0.0).min(MAX_CHURN.into()).floor();
        ensure!(f64::from(churn) <= most, "--churn must be at most {most} here, not {churn}");
        for group in others.iter_mut().filter(|group| group.count > 0) {
            group.churn_per_second = f64::from(churn) * tick_rate * weight(group) / total;
        }
    }
    Ok(groups)
}

//! Scenario files: a game's own types, with counts, rates and links.

mod body;
mod file;
mod group;
mod herd;
mod play;
mod roster;
mod shape;
mod truth;
mod values;
mod walker;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
pub use play::Population;
pub(crate) use shape::oriented;
use syncgrove::limits::MAX_SCHEMA_FILE_BYTES;
use syncgrove::{Grid, Schema};

use self::group::Group;
use self::shape::Shape;
use self::walker::Land;
use crate::{Battle, LinkShare, Overrides, Seeded, Settings, Source, text};

/// The content of a scenario file.
#[derive(Clone, Debug)]
pub struct ScenarioFile {
    name: String,
    schema: Schema,
    /// By the type's place in the schema.
    shapes: Vec<Shape>,
    world: World,
    groups: Vec<Group>,
    links: Vec<LinkShare>,
}

/// The `[world]` table.
#[derive(Clone, Debug)]
struct World {
    players: u32,
    teams: u32,
    tick_rate: f64,
    ticks: u32,
    view_radius: Option<f64>,
    budget_kbit: Option<u32>,
    uplink_kbit: Option<u32>,
    grid: Grid,
    land: Land,
}

impl ScenarioFile {
    /// The text that `init` writes.
    pub const STARTER: &str = include_str!("starter.toml");

    /// Reads a file. The schema file that it may name is looked for beside it.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let read = || file::read(&name, &read_text(path)?, path.parent().unwrap_or(path));
        read().with_context(|| path.display().to_string())
    }

    /// Reads the text of a file. A mistake is named with its line and column.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        file::read(name, text, Path::new(""))
    }

    /// The default settings, with the file's links.
    pub fn settings(&self) -> Settings {
        let (mix, uplink_kbit) = (self.links.clone(), self.world.uplink_kbit);
        Settings { mix, uplink_kbit, ..Settings::default() }
    }

    /// The names of the types that have no objects.
    pub fn unused_types(&self) -> impl Iterator<Item = &str> {
        let is_unused = |&(index, _): &_| self.groups.iter().all(|group| group.shape != index);
        self.shapes.iter().enumerate().filter(is_unused).map(|(_, shape)| shape.name.as_str())
    }
}

fn read_text(path: &Path) -> Result<String> {
    text::read(File::open(path)?, MAX_SCHEMA_FILE_BYTES as u64, "a TOML file")
}

/// What `run` and `sweep` play: a built-in world, or a file's.
#[derive(Clone, Debug)]
pub enum Scenario {
    /// One of [`Seeded::names`].
    BuiltIn(String),
    /// The [`Battle`].
    Battle,
    /// A user's own.
    File(Box<ScenarioFile>),
}

impl Scenario {
    /// The built-in scenario of this name, or else the file at this path.
    pub fn find(name: &Path) -> Result<Self> {
        if let Some(name) = Seeded::names().find(|&known| name == Path::new(known)) {
            return Ok(Self::BuiltIn(name.into()));
        }
        if name == Path::new(Battle::NAME) {
            return Ok(Self::Battle);
        }
        match name.extension().map(|end| end.to_ascii_lowercase()) {
            Some(end) if end == "csv" || end == "gz" => {
                bail!("{} looks like a recording: play it with `replay`", name.display())
            }
            None if !name.is_file() => {
                bail!(
                    "{}, battle, handover, shooter, or a TOML file",
                    Seeded::unknown(name.display())
                )
            }
            _ => Ok(Self::File(ScenarioFile::open(name)?.into())),
        }
    }

    /// A built-in scenario's name, or a file's without its folder.
    pub fn name(&self) -> &str {
        match self {
            Self::BuiltIn(name) => name,
            Self::Battle => Battle::NAME,
            Self::File(file) => &file.name,
        }
    }

    /// The settings that it has without any flag.
    pub fn settings(&self) -> Settings {
        match self {
            Self::BuiltIn(_) => Settings::default(),
            Self::Battle => Battle::settings(),
            Self::File(file) => file.settings(),
        }
    }

    /// Fails if the counts do not fit together, or are past a limit.
    pub fn source(&self, overrides: Overrides, seed: u64) -> Result<Box<dyn Source>> {
        Ok(match self {
            Self::BuiltIn(name) => Box::new(Seeded::named(name, overrides, seed)?),
            Self::Battle => Box::new(Battle::new(overrides, seed)?),
            Self::File(file) => Box::new(Population::new(file, overrides, seed)?),
        })
    }
}

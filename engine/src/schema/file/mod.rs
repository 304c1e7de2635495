//! Schemas as hand-editable TOML. The keys are the attributes of the derives.

mod field;
#[doc(hidden)]
pub mod table;
mod tree;
mod write;

use toml::de::{DeTable, DeValue};

use self::table::{Item, Mistake, Naming, Read, Table};
use super::def::{Audience, Caller, Importance, ResourcePolicy, TypeDef};
use super::field::Role;
use super::{Modes, Schema};
use crate::limits::MAX_SCHEMA_FILE_BYTES;

const VERSION: u32 = 1;

/// Each choice, and the word for it in a file.
type Words<T> = &'static [(&'static str, T)];

const IMPORTANCES: Words<Importance> = &[
    ("lowest", Importance::Lowest),
    ("low", Importance::Low),
    ("normal", Importance::Normal),
    ("high", Importance::High),
    ("highest", Importance::Highest),
];
const POLICIES: Words<ResourcePolicy> = &[
    ("wait", ResourcePolicy::Wait),
    ("degrade", ResourcePolicy::Degrade),
    ("cancel", ResourcePolicy::Cancel),
];
const CALLERS: Words<Caller> =
    &[("server", Caller::Server), ("owner", Caller::Owner), ("any_player", Caller::AnyPlayer)];
const AUDIENCES: Words<Audience> = &[
    ("owner_only", Audience::Owner),
    ("except_owner", Audience::Others),
    ("group_only", Audience::Group),
];
const ROLES: Words<Role> = &[("position", Role::Position), ("velocity", Role::Velocity)];
const MODES: Words<Modes> = &[
    ("create", Modes::CREATE),
    ("update", Modes::UPDATE),
    ("critical", Modes::CRITICAL),
    ("migrate", Modes::MIGRATE),
    ("checksum", Modes::CHECKSUM),
];
/// The flags that each switch one mode from what it is in [`Modes::DEFAULT`].
const MODE_SWITCHES: Words<Modes> = &[
    ("init_only", Modes::UPDATE),
    ("critical", Modes::CRITICAL),
    ("no_checksum", Modes::CHECKSUM),
];
const INTEGERS: Words<(i128, i128)> = &[
    ("u8", (0, u8::MAX as i128)),
    ("u16", (0, u16::MAX as i128)),
    ("u32", (0, u32::MAX as i128)),
    ("u64", (0, u64::MAX as i128)),
    ("i8", (i8::MIN as i128, i8::MAX as i128)),
    ("i16", (i16::MIN as i128, i16::MAX as i128)),
    ("i32", (i32::MIN as i128, i32::MAX as i128)),
    ("i64", (i64::MIN as i128, i64::MAX as i128)),
];

/// The first mistake in a schema file, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
#[non_exhaustive]
pub struct SchemaFileError {
    /// Counts from 1.
    pub line: usize,
    /// Counts characters from 1.
    pub column: usize,
    /// What is wrong there, and what to change.
    pub message: String,
}

impl Schema {
    /// The text of a schema file, which [`Self::from_toml`] reads back to the same types.
    pub fn to_toml(&self) -> String {
        write::file(self.types())
    }

    /// Reads the text of a schema file, of at most 16 MiB.
    ///
    /// ```
    /// let schema = syncgrove::Schema::from_toml(r#"
    ///     version = 1
    ///
    ///     [[type]]
    ///     id = 1
    ///     name = "Door"
    ///     node = [{ id = 1, name = "open", kind = "bool" }]
    /// "#)?;
    /// assert_eq!(schema.types()[0].nodes[0].name, "open");
    /// # Ok::<(), syncgrove::SchemaFileError>(())
    /// ```
    pub fn from_toml(text: &str) -> Result<Self, SchemaFileError> {
        Self::from_toml_ignoring(text, &[])
    }

    /// Reads the `[[type]]` tables of a file that has other top-level keys too. With `version`
    /// among them, the caller checks it.
    #[doc(hidden)]
    pub fn from_toml_ignoring(text: &str, ignored: &[&str]) -> Result<Self, SchemaFileError> {
        read_located(text, |root| read_schema(root, ignored))
    }
}

/// Gives `read` the top level of a file, so that other keys get messages like those of a schema.
#[doc(hidden)]
pub fn read_toml<T>(text: &str, read: impl FnOnce(Table) -> Read<T>) -> Result<T, SchemaFileError> {
    read_located(text, |root| read(Item::root(root, Naming::AsWritten).table("the file")?))
}

fn read_located<T>(
    text: &str,
    read: impl FnOnce(&DeValue) -> Read<T>,
) -> Result<T, SchemaFileError> {
    // An editor does not count the byte order mark as a column.
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    parse(text).and_then(|root| read(&root)).map_err(|Mistake { at, message }| {
        let before = &text[..text.floor_char_boundary(at)];
        SchemaFileError {
            line: before.split('\n').count(),
            column: before.chars().rev().take_while(|&letter| letter != '\n').count() + 1,
            message,
        }
    })
}

fn parse(text: &str) -> Read<DeValue<'_>> {
    if text.len() > MAX_SCHEMA_FILE_BYTES {
        let message =
            format!("the file has {} bytes; the limit is {MAX_SCHEMA_FILE_BYTES}", text.len());
        return Err(Mistake { at: 0, message });
    }
    let root = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        // The escapes show characters that an editor hides, such as a no-break space.
        let found = match text.get(span.clone()).map(table::shortened) {
            None | Some("") => "this".into(),
            Some(found) => format!("`{}`", found.escape_debug()),
        };
        Mistake {
            at: span.start,
            message: format!("{found} is not valid TOML: {}", error.message()),
        }
    })?;
    Ok(DeValue::Table(root.into_inner()))
}

fn read_schema(root: &DeValue, ignored: &[&str]) -> Read<Schema> {
    let types = |naming| read_types(Item::root(root, naming), ignored);
    Schema::from_types(types(Naming::AsWritten)?).map_err(|error| {
        // Names need not be unique, so a second build tells which table the builder meant.
        let placed = types(Naming::ByPlace).ok().and_then(|types| Schema::from_types(types).err());
        // A node's single field has no name of its own in the file.
        let at = placed.and_then(|error| error.path.iter().rev().find_map(|at| at.parse().ok()));
        Mistake { at: at.unwrap_or(0), message: error.to_string() }
    })
}

fn read_types(root: Item, ignored: &[&str]) -> Result<Vec<TypeDef>, Mistake> {
    let file = root.table("the file")?;
    let known = || file.allow(&[&["version", "type"], ignored]);
    // A newer file is likely to have unknown keys, so its version is the better message.
    if !ignored.contains(&"version") {
        let missing = file.need("version", &VERSION.to_string());
        let version = missing.or_else(|missing| known().and(Err(missing)))?;
        let number = version.int()?;
        if number > VERSION.into() {
            return version.fail(format!(
                "the file has version {number}, but this release of syncgrove reads only up to {VERSION}: update it"
            ));
        } else if number < 1 {
            return version.fail(format!("there is no version {number}: write {VERSION}"));
        }
    }
    known()?;
    file.tables("type", "a type", tree::read_type)
}

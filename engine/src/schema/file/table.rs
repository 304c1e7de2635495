//! Typed access to parsed TOML, in which every failure knows its place.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Words;
use crate::schema::check_name;

pub struct Mistake {
    /// Bytes from the start of the text.
    pub(super) at: usize,
    pub(super) message: String,
}

pub type Read<T> = Result<T, Mistake>;

/// What [`Table::name`] gives.
#[derive(Clone, Copy)]
pub(super) enum Naming {
    AsWritten,
    /// The place of the name in the text, as a decimal number.
    ByPlace,
}

/// A value, or a part of one, and the key that it stands under.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub(super) value: &'a DeValue<'a>,
    key: &'a str,
    at: usize,
    naming: Naming,
}

impl<'a> Item<'a> {
    pub(super) fn root(value: &'a DeValue<'a>, naming: Naming) -> Self {
        Self { value, key: "", at: 0, naming }
    }

    fn part(self, key: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { value: value.get_ref(), key, at: value.span().start, ..self }
    }

    pub fn fail<T>(self, message: impl Into<String>) -> Read<T> {
        Err(Mistake { at: self.at, message: message.into() })
    }

    pub fn expected<T>(self, what: &str) -> Read<T> {
        self.fail(format!("`{}` needs {what} here, not this {}", self.key, self.value.type_str()))
    }

    pub fn is_table(self) -> bool {
        self.value.is_table()
    }

    pub fn is_list(self) -> bool {
        self.value.is_array()
    }

    pub fn bool(self) -> Read<bool> {
        self.value.as_bool().map_or_else(|| self.expected("true or false"), Ok)
    }

    pub fn text(self) -> Read<&'a str> {
        self.value.as_str().map_or_else(|| self.expected("text in quotes"), Ok)
    }

    /// Other TOML tools stop at 64 signed bits, so a number may also stand in quotes.
    pub fn int(self) -> Read<i128> {
        let parsed = match self.value {
            DeValue::Integer(int) => i128::from_str_radix(int.as_str(), int.radix()).ok(),
            DeValue::String(digits) => digits.parse().ok(),
            _ => None,
        };
        parsed.map_or_else(|| self.expected("a whole number of up to 64 bits"), Ok)
    }

    pub fn unsigned<T: TryFrom<i128>>(self) -> Read<T> {
        let number = self.int()?;
        let size = if number < 0 { "below zero" } else { "too large" };
        T::try_from(number).or_else(|_| {
            let max = u64::MAX >> (u64::BITS as usize - 8 * size_of::<T>());
            self.fail(format!("{number} is {size} for `{}`, which ends at {max}", self.key))
        })
    }

    pub fn float(self) -> Read<f64> {
        let parsed = match self.value {
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::Integer(_) => Some(self.int()? as f64),
            _ => None,
        };
        parsed.map_or_else(|| self.expected("a number"), Ok)
    }

    pub fn list<T>(self, read: impl FnMut(Self) -> Read<T>) -> Read<Vec<T>> {
        let DeValue::Array(items) = self.value else { return self.expected("a list in [...]") };
        items.iter().map(|item| self.part(self.key, item)).map(read).collect()
    }

    pub fn pair<T: Copy>(self, read: impl FnMut(Self) -> Read<T>) -> Read<(T, T)> {
        match self.value.is_array().then(|| self.list(read)).transpose()?.as_deref() {
            Some(&[min, max]) => Ok((min, max)),
            _ => self.fail("write a range as two numbers: `[min, max]`"),
        }
    }

    pub fn choice<T: Copy>(self, words: &[(&str, T)]) -> Read<T> {
        let given = self.text()?;
        let found = words.iter().find(|(word, _)| *word == given);
        found.map(|&(_, choice)| Ok(choice)).unwrap_or_else(|| {
            let advice = advise(given, &words.iter().map(|&(word, _)| word).collect::<Vec<_>>());
            self.fail(format!("`{}` cannot be \"{}\": {advice}", self.key, shortened(given)))
        })
    }

    /// `place` names it in messages.
    pub fn table(self, place: &'static str) -> Read<Table<'a>> {
        let DeValue::Table(entries) = self.value else { return self.expected("a table in {...}") };
        Ok(Table { item: self, entries, place })
    }
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    item: Item<'a>,
    entries: &'a DeTable<'a>,
    place: &'static str,
}

impl<'a> Table<'a> {
    pub fn fail<T>(self, message: impl Into<String>) -> Read<T> {
        self.item.fail(message)
    }

    /// Fails at the first key that `is_wrong`.
    pub fn refuse(self, is_wrong: impl Fn(&str) -> bool, why: impl Fn(&str) -> String) -> Read<()> {
        let wrong = self.entries.keys().filter(|key| is_wrong(key.get_ref()));
        let first = wrong.min_by_key(|key| key.span().start);
        first.map_or(Ok(()), |key| {
            Err(Mistake { at: key.span().start, message: why(key.get_ref()) })
        })
    }

    /// Fails at the first key that is in none of the lists.
    pub fn allow(self, keys: &[&[&str]]) -> Read<()> {
        let is_unknown = |key: &str| !keys.iter().any(|keys| keys.contains(&key));
        self.refuse(is_unknown, |key| {
            // These are attributes of the derive that a file spells otherwise.
            let advice = match key {
                "rotation" | "angle" | "direction" => format!("write `kind = \"{key}\"`"),
                "key_max_len" => "write `key = { kind = \"text\", max_len = 16 }`".into(),
                "id_offset" => "write the nodes out, each with an id of its own".into(),
                _ => advise(key, &keys.concat()),
            };
            format!("`{}` is not a key of {}: {advice}", shortened(key), self.place)
        })
    }

    pub fn get(self, key: &str) -> Option<Item<'a>> {
        let (key, value) = self.entries.get_key_value(key)?;
        Some(self.item.part(key.get_ref(), value))
    }

    pub fn need(self, key: &str, example: &str) -> Read<Item<'a>> {
        let missing =
            || self.fail(format!("{} needs `{key}`: add `{key} = {example}`", self.place));
        self.get(key).map_or_else(missing, Ok)
    }

    pub fn flag(self, key: &str) -> Read<bool> {
        self.get(key).map_or(Ok(false), Item::bool)
    }

    /// The choice whose word is a flag that is set. Two of them conflict.
    pub fn one_flag<T: Copy>(self, words: Words<T>) -> Read<Option<T>> {
        let mut chosen = None;
        for &(word, choice) in words {
            if self.flag(word)?
                && let Some((other, _)) = chosen.replace((word, choice))
            {
                self.conflict(other, &[word])?;
            }
        }
        Ok(chosen.map(|(_, choice)| choice))
    }

    /// Fails at the first of `others` that is there, unless it is a flag that is off.
    pub fn conflict(self, given: &str, others: &[&str]) -> Read<()> {
        let is_off = |key: &str| self.get(key).and_then(|item| item.value.as_bool()) == Some(false);
        self.refuse(
            |key| others.contains(&key) && !is_off(key),
            |key| format!("`{key}` conflicts with `{given}`: remove one"),
        )
    }

    pub fn choice<T: Copy>(self, key: &str, words: Words<T>) -> Read<Option<T>> {
        self.get(key).map(|item| item.choice(words)).transpose()
    }

    pub fn id(self) -> Read<u16> {
        self.need("id", "1")?.unsigned()
    }

    pub fn name(self) -> Read<String> {
        let item = self.need("name", "\"...\"")?;
        check_name(item.text()?).or_else(|cause| item.fail(cause))?;
        Ok(match item.naming {
            Naming::AsWritten => item.text()?.into(),
            Naming::ByPlace => item.at.to_string(),
        })
    }

    /// The tables under `key`, which may be absent.
    pub fn tables<T>(
        self,
        key: &str,
        place: &'static str,
        mut read: impl FnMut(Self) -> Read<T>,
    ) -> Read<Vec<T>> {
        match self.get(key) {
            None => Ok(Vec::new()),
            Some(item) if item.is_table() => item.fail(format!(
                "`{key}` is a list of tables: give its heading double brackets, or write `{key} = [{{ ... }}]`"
            )),
            Some(item) => item.list(|item| read(item.table(place)?)),
        }
    }
}

/// Enough of a word to know it by, and to compare it quickly.
pub(super) fn shortened(word: &str) -> &str {
    &word[..word.floor_char_boundary(64)]
}

/// The nearest of `valid` if one is near, or else the first few.
fn advise(given: &str, valid: &[&str]) -> String {
    const NEAR: f64 = 0.85;
    const SHOWN: usize = 40;
    let given = shortened(given).to_lowercase();
    let scored =
        valid.iter().map(|word| (strsim::jaro_winkler(&given, &word.to_lowercase()), word));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, word)) if score >= NEAR => format!("did you mean `{word}`?"),
        _ => format!("use one of `{}`", valid[..valid.len().min(SHOWN)].join("`, `")),
    }
}

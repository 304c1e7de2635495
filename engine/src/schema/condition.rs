//! Fields that exist only while an earlier field has some value: those of a variant, of an optional
//! struct, or of an element of a `Vec`.
//!
//! The earlier field is the **selector**. An absent field keeps its words, which are zero and are
//! never sent.

use std::fmt;

use super::codec::FieldLayout;
use super::field::{FieldDef, FieldKind};

/// When a field is present. `field` names an earlier one of the same node, element or call, which
/// must itself be present. Only an enum may be optional.
///
/// An absent field costs no bytes. It reads as [`Value::None`](crate::Value::None), and a value that
/// is written to it is dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum When {
    /// While an enum holds one variant.
    Variant {
        /// The enum's name.
        field: String,
        /// The variant's name.
        variant: String,
    },
    /// While a bool is true.
    True {
        /// The bool's name.
        field: String,
    },
    /// While an integer is above a number. Its range must start at 0, and end at 65,535 or less.
    Above {
        /// The integer's name.
        field: String,
        /// The number, which for an element is its index.
        count: u16,
    },
}

impl When {
    /// The name of the field that decides.
    pub fn field(&self) -> &str {
        let (Self::Variant { field, .. } | Self::True { field } | Self::Above { field, .. }) = self;
        field
    }

    pub(super) fn field_mut(&mut self) -> &mut String {
        let (Self::Variant { field, .. } | Self::True { field } | Self::Above { field, .. }) = self;
        field
    }

    /// For the field that follows `earlier`.
    pub(super) fn resolve(&self, earlier: &[FieldDef]) -> Result<Gate, String> {
        let name = self.field();
        let index = earlier.iter().position(|def| def.name == name).ok_or_else(|| {
            format!("`when` names `{name}`, but no field before this one has that name")
        })?;
        if earlier[index].optional && !matches!(self, Self::Variant { .. }) {
            return Err(format!("`when` names `{name}`, which must not be optional"));
        }
        let test = match (self, &earlier[index].kind) {
            (Self::Variant { variant, .. }, FieldKind::Enum(variants)) => {
                let place = variants.iter().position(|own| own == variant);
                Test::Is(place.ok_or_else(|| format!("`{name}` has no variant `{variant}`"))? as u16)
            }
            (Self::True { .. }, FieldKind::Bool) => Test::Above(0),
            (&Self::Above { count, .. }, &FieldKind::Int { min: 0, max: max @ ..=0xFFFF }) => {
                if max <= count.into() {
                    return Err(format!("`{name}` ends at {max}, so it is never above {count}"));
                }
                Test::Above(count)
            }
            (Self::Variant { .. }, _) => return Err(format!("`{name}` must be an enum")),
            (Self::True { .. }, _) => return Err(format!("`{name}` must be a bool")),
            (Self::Above { .. }, _) => {
                return Err(format!("`{name}` must be an integer from 0 to at most 65535"));
            }
        };
        Ok(Gate::new(earlier.len() - index, test))
    }
}

impl fmt::Display for When {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Variant { field, variant } => write!(out, "when `{field}` is `{variant}`"),
            Self::True { field } => write!(out, "when `{field}` is true"),
            Self::Above { field, count } => write!(out, "when `{field}` is above {count}"),
        }
    }
}

/// What a deciding word must be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    Is(u16),
    Above(u16),
}

impl Test {
    #[inline]
    pub fn holds(self, word: u32) -> bool {
        match self {
            Self::Is(value) => word == value.into(),
            Self::Above(value) => word > value.into(),
        }
    }
}

/// Makes a word depend on an earlier word, or a field on an earlier field.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate {
    distance: u16,
    test: Test,
}

impl Gate {
    pub(super) fn new(distance: usize, test: Test) -> Self {
        Self { distance: distance.try_into().expect("a node has under 2^16 words"), test }
    }

    /// The place that decides for the one `at`, and what it must be.
    #[inline]
    pub(super) fn from(self, at: usize) -> (usize, Test) {
        (at - usize::from(self.distance), self.test)
    }
}

/// Whether one of the selectors above the field `at` rules it out.
pub(super) fn is_absent(fields: &[FieldLayout], mut at: usize, words: &[u32]) -> bool {
    while let Some((selector, test)) = fields[at].gate.map(|gate| gate.from(at)) {
        match *fields[selector].words(words) {
            [value] | [1, value] if test.holds(value) => at = selector,
            _ => return true,
        }
    }
    false
}

/// The value of an optional selector that holds nothing. It is no variant's index.
pub(super) const NO_VARIANT: u32 = u32::MAX;

/// How many fields in a row, from `first` on, are absent if `selector` has this value.
pub(super) fn count_absent(
    fields: &[FieldLayout],
    first: usize,
    (selector, value): (usize, u32),
) -> usize {
    let is_absent = |&at: &usize| match fields[at].gate.map(|gate| gate.from(at)) {
        Some((own, test)) if own == selector => !test.holds(value),
        Some((own, _)) => own >= first,
        None => false,
    };
    (first..fields.len()).take_while(is_absent).count()
}

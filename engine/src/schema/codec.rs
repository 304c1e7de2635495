//! Fields as runs of 32-bit words: the one form in which state is stored, compared and coded.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::field::{FieldDef, FieldKind, Value};
use super::field_writer::FieldWriter;
use super::quantize::{Axis, FastAxes, SmallestThree};
use super::{SchemaError, check_name};
use crate::bits::bits_for;
use crate::error::Error;
use crate::limits::{MAX_FIELDS, MAX_LARGE_UNIT_BYTES, MAX_SHORT_BYTES, MAX_VARIANTS};

/// The range of one word, and when it is present.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WordSpec {
    pub max: u32,
    pub bits: u8,
    /// The word is absent, and zero, unless the word this far before it is above `threshold`.
    /// Zero for a word that is always present.
    gate_distance: u8,
    threshold: u8,
}

impl WordSpec {
    pub fn up_to(max: u32) -> Self {
        Self { max, bits: bits_for(max.into()) as u8, gate_distance: 0, threshold: 0 }
    }

    /// For a word that can be absent: how far before it is the word that decides, and what that
    /// must exceed.
    #[inline]
    pub fn gate(self) -> Option<(usize, u32)> {
        (self.gate_distance > 0).then_some((self.gate_distance.into(), self.threshold.into()))
    }

    /// `earlier` holds the words before this one.
    #[inline]
    pub fn is_present(self, earlier: &[u32]) -> bool {
        self.gate_distance == 0
            || earlier[earlier.len() - usize::from(self.gate_distance)] > self.threshold.into()
    }
}

/// How a field's value maps to its words.
#[derive(Clone, Debug)]
#[expect(
    clippy::large_enum_variant,
    reason = "a box would cost each write of a vector a cache miss"
)]
pub(crate) enum Codec {
    Bool,
    /// Integers and enums, less `min`. A span above 32 bits takes two words, low first.
    Int {
        min: i128,
        span: u64,
    },
    Reals {
        axes: SmallVec<[Axis; 4]>,
        fast: Option<FastAxes>,
    },
    Rotation(SmallestThree),
    /// A length, then four bytes in each word.
    Short {
        max_len: u32,
        is_text: bool,
    },
    /// No words: the bytes are kept beside them.
    Long {
        max_len: u32,
        is_text: bool,
    },
    /// Slot and generation, which is zero for none.
    Reference,
}

impl Codec {
    fn new(kind: &FieldKind) -> Result<Self, String> {
        let reals = |reals: &[_]| {
            let axes = reals.iter().copied().map(Axis::new).collect::<Result<SmallVec<_>, _>>()?;
            Ok(Self::Reals { fast: FastAxes::new(&axes), axes })
        };
        match *kind {
            FieldKind::Bool => Ok(Self::Bool),
            FieldKind::Int { min, max } => {
                let fits = min >= i64::MIN.into() && max <= u64::MAX.into();
                let span =
                    max.checked_sub(min).and_then(|span| u64::try_from(span).ok()).filter(|_| fits);
                span.map(|span| Self::Int { min, span }).ok_or_else(|| {
                    format!("the range {min} to {max} must not fall, and must fit 64 bits")
                })
            }
            FieldKind::Enum(ref variants) => {
                if !(1..=MAX_VARIANTS).contains(&variants.len()) {
                    return Err(format!(
                        "an enum has 1 to {MAX_VARIANTS} variants, not {}",
                        variants.len()
                    ));
                }
                let mut names = FxHashSet::default();
                for name in variants {
                    check_name(name)?;
                    if !names.insert(name) {
                        return Err(format!("two variants are named `{name}`"));
                    }
                }
                Ok(Self::Int { min: 0, span: variants.len() as u64 - 1 })
            }
            FieldKind::Float(real) => reals(&[real]),
            FieldKind::Vector(ref axes) if (2..=4).contains(&axes.len()) => reals(axes),
            FieldKind::Vector(ref axes) => {
                Err(format!("a vector has 2 to 4 components, not {}", axes.len()))
            }
            FieldKind::Rotation { bits } => SmallestThree::new(bits).map(Self::Rotation),
            FieldKind::Text { max_len } | FieldKind::Bytes { max_len } => {
                let is_text = matches!(kind, FieldKind::Text { .. });
                match max_len {
                    1..=MAX_SHORT_BYTES => Ok(Self::Short { max_len, is_text }),
                    _ if (1..=MAX_LARGE_UNIT_BYTES).contains(&(max_len as usize)) => {
                        Ok(Self::Long { max_len, is_text })
                    }
                    _ => Err(format!(
                        "max_len is {max_len}, but must be from 1 to {MAX_LARGE_UNIT_BYTES}"
                    )),
                }
            }
            FieldKind::Reference => Ok(Self::Reference),
        }
    }

    fn push_specs(&self, specs: &mut Vec<WordSpec>) {
        let mut number = |span: u64| match u32::try_from(span) {
            Ok(max) => specs.push(WordSpec::up_to(max)),
            Err(_) => specs.extend([u32::MAX, (span >> 32) as u32].map(WordSpec::up_to)),
        };
        match *self {
            Self::Bool => number(1),
            Self::Int { span, .. } => number(span),
            Self::Reals { ref axes, .. } => axes.iter().for_each(|axis| number(axis.span())),
            Self::Rotation(rotation) => specs.extend(rotation.word_maxima().map(WordSpec::up_to)),
            Self::Short { max_len, .. } => {
                number(max_len.into());
                specs.extend((0..max_len.div_ceil(4) as u8).map(|word| WordSpec {
                    gate_distance: word + 1,
                    threshold: word * 4,
                    ..WordSpec::up_to(u32::MAX)
                }));
            }
            Self::Long { .. } => {}
            Self::Reference => number(u64::MAX),
        }
    }
}

/// Where a field is among the words of its node.
#[derive(Clone, Debug)]
pub(crate) struct FieldLayout {
    pub codec: Codec,
    /// The first word. That of an optional field says whether there is a value.
    pub start: u32,
    pub end: u32,
    pub optional: bool,
    /// On a client whose server lacks the field: the words to read in its place.
    pub stand_in: Option<Box<[u32]>>,
}

/// The fields of a node, an element or a call.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldSet {
    pub defs: Vec<FieldDef>,
    pub fields: Vec<FieldLayout>,
    pub specs: Vec<WordSpec>,
    pub defaults: Vec<u32>,
    /// The `max_len` of the long field, if there is one.
    pub long_bytes: Option<u32>,
    /// The first word of each reference.
    pub references: Vec<u32>,
}

impl FieldSet {
    pub fn new(defs: &[FieldDef]) -> Result<Self, SchemaError> {
        if defs.len() > MAX_FIELDS {
            return Err(SchemaError::new(format!(
                "{} fields are more than the limit of {MAX_FIELDS}",
                defs.len()
            )));
        }
        let (mut set, mut names) =
            (Self { defs: defs.to_vec(), ..Self::default() }, FxHashSet::default());
        for def in defs {
            let result = if names.insert(&def.name) {
                set.push(def)
            } else {
                Err("two fields have this name".into())
            };
            result.map_err(|cause| SchemaError::new(cause).within(&def.name))?;
        }
        Ok(set)
    }

    fn push(&mut self, def: &FieldDef) -> Result<(), String> {
        check_name(&def.name)?;
        let (codec, start) = (Codec::new(&def.kind)?, self.specs.len());
        if def.role.is_some() && (def.optional || !matches!(def.kind, FieldKind::Vector(_))) {
            return Err("only a vector that is not optional can be a position or a velocity".into());
        }
        match codec {
            Codec::Long { .. } if self.long_bytes.is_some() => {
                return Err(format!(
                    "only one field of a node can be longer than {MAX_SHORT_BYTES} bytes: move it to another node"
                ));
            }
            Codec::Long { .. } if def.default.is_some() => {
                return Err(format!(
                    "a field longer than {MAX_SHORT_BYTES} bytes cannot have a default"
                ));
            }
            Codec::Long { max_len, .. } => self.long_bytes = Some(max_len),
            Codec::Reference if def.optional || def.default.is_some() => {
                return Err("a reference can always be none, and that is its default".into());
            }
            Codec::Reference => self.references.push(start as u32),
            _ => {}
        }
        self.specs.extend(def.optional.then(|| WordSpec::up_to(1)));
        codec.push_specs(&mut self.specs);
        if def.optional {
            for (distance, spec) in
                (1..).zip(&mut self.specs[start + 1..]).filter(|(_, spec)| spec.gate_distance == 0)
            {
                spec.gate_distance = distance;
            }
        }
        let (start, end) = (start as u32, self.specs.len() as u32);
        let field = FieldLayout { codec, start, end, optional: def.optional, stand_in: None };
        self.defaults.resize(self.specs.len(), 0);
        let default = def.default.clone().unwrap_or_else(|| zero_of(def));
        FieldWriter::run(
            std::slice::from_ref(&field),
            &mut self.defaults,
            &mut Vec::new(),
            |out| out.value(&default),
        )
        .map_err(|error: Error| format!("the default is wrong: {error}"))?;
        self.fields.push(field);
        Ok(())
    }

    /// Adds a word that only the engine uses, and returns its place.
    pub fn push_hidden(&mut self, max: u32) -> u32 {
        self.specs.push(WordSpec::up_to(max));
        self.defaults.push(0);
        self.specs.len() as u32 - 1
    }

    pub fn is_gated(&self) -> bool {
        self.specs.iter().any(|spec| spec.gate_distance != 0)
    }

    /// The most bytes that a value takes.
    pub fn max_bytes(&self) -> usize {
        self.specs.len() * 4 + self.long_bytes.unwrap_or(0) as usize
    }
}

fn zero_of(def: &FieldDef) -> Value {
    match &def.kind {
        _ if def.optional => Value::None,
        FieldKind::Bool => Value::Bool(false),
        FieldKind::Int { .. } | FieldKind::Enum(_) => Value::Int(0),
        FieldKind::Float(_) => Value::Float(0.0),
        FieldKind::Vector(axes) => Value::Vector(vec![0.0; axes.len()]),
        FieldKind::Rotation { .. } => Value::Vector(vec![0.0, 0.0, 0.0, 1.0]),
        FieldKind::Text { .. } => Value::Text(String::new()),
        FieldKind::Bytes { .. } => Value::Bytes(Vec::new()),
        FieldKind::Reference => Value::None,
    }
}

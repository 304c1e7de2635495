//! Fields as runs of 32-bit words: the one form in which state is stored, compared and coded.

use std::iter::successors;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::bearing::{Angle, Octahedral};
use super::collection::CollectionLayout;
use super::condition::{Gate, Test, is_absent};
use super::data::SyncData;
use super::field::{FieldDef, FieldKind, Value};
use super::field_reader::FieldReader;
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
    /// The word is absent, and zero, unless an earlier one passes this.
    gate: Option<Gate>,
}

impl WordSpec {
    pub fn up_to(max: u32) -> Self {
        Self { max, bits: bits_for(max.into()) as u8, gate: None }
    }

    /// The earlier words that decide whether the one `at` is present, and what each must be.
    #[inline]
    pub fn gates(specs: &[Self], at: usize) -> impl Iterator<Item = (usize, Test)> {
        let gate = |at: usize| specs[at].gate.map(|gate| gate.from(at));
        // An absent word is zero, so only a test that zero passes needs the gate above it too.
        successors(gate(at), move |&(at, test)| gate(at).filter(|_| test.holds(0)))
    }

    /// For the word that follows those in `earlier`.
    #[inline]
    pub fn is_present(specs: &[Self], earlier: &[u32]) -> bool {
        specs[earlier.len()].gate.is_none()
            || Self::gates(specs, earlier.len()).all(|(at, test)| test.holds(earlier[at]))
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
    Angle(Angle),
    Direction(Octahedral),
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
            FieldKind::Angle { bits } => Angle::new(bits).map(Self::Angle),
            FieldKind::Direction { bits } => Octahedral::new(bits).map(Self::Direction),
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
            Self::Angle(angle) => number(angle.word_max().into()),
            Self::Direction(direction) => specs.extend([WordSpec::up_to(direction.word_max()); 2]),
            Self::Short { max_len, .. } => {
                number(max_len.into());
                specs.extend((0..max_len.div_ceil(4) as u16).map(|word| WordSpec {
                    gate: Some(Gate::new(usize::from(word) + 1, Test::Above(word * 4))),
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
    /// A value outside its range is an error, and is not clamped: it is a selector or a key.
    pub is_exact: bool,
    /// None of the other settings applies, so that a write needs one test. See [`Self::classified`].
    pub is_plain: bool,
    /// For a field that can be absent. Its distance counts fields.
    pub gate: Option<Gate>,
    /// For a selector: the [presets](FieldSet::presets) of its set.
    pub selects: Option<Arc<[u32]>>,
}

impl FieldLayout {
    /// Works out [`Self::is_plain`].
    pub(super) fn classified(self) -> Self {
        let is_special = self.optional || self.is_exact || self.gate.is_some();
        Self { is_plain: !is_special && self.stand_in.is_none(), ..self }
    }

    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Its own among the `words` of its node, or those that stand in.
    #[inline(always)]
    pub fn words<'a>(&'a self, words: &'a [u32]) -> &'a [u32] {
        self.stand_in.as_deref().unwrap_or_else(|| &words[self.range()])
    }
}

/// The fields of a node, an element or a call.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldSet {
    pub defs: Vec<FieldDef>,
    pub fields: Vec<FieldLayout>,
    pub specs: Vec<WordSpec>,
    pub defaults: Vec<u32>,
    /// Each field's default, also where the selectors' defaults make it absent.
    pub presets: Arc<[u32]>,
    /// The `max_len` of the long field, if there is one.
    pub long_bytes: Option<u32>,
    /// The first word of each reference.
    pub references: Vec<u32>,
    /// The first word says whether the node is there. While it is not, all its fields' words are zero.
    pub is_removable: bool,
    /// The words before the hidden ones.
    pub field_words: usize,
}

impl FieldSet {
    pub fn new(defs: &[FieldDef]) -> Result<Self, SchemaError> {
        Self::default().with_fields(defs)
    }

    /// The fields of a node that an object can lack, as it does at first.
    pub(super) fn removable(defs: &[FieldDef]) -> Result<Self, SchemaError> {
        let mut set = Self { is_removable: true, ..Self::default() };
        set.push_hidden(1);
        let mut set = set.with_fields(defs)?;
        set.gate_words(1, 0, Test::Above(0));
        set.defaults.fill(0);
        Ok(set)
    }

    /// One field that is never clamped.
    pub(super) fn exact(def: FieldDef) -> Result<Self, SchemaError> {
        let mut set = Self::new(&[def])?;
        set.fields[0] = FieldLayout { is_exact: true, ..set.fields[0].clone() }.classified();
        Ok(set)
    }

    /// The words of a collection in a small unit: its length, and each element behind its key.
    pub(super) fn inline(collection: &CollectionLayout) -> Self {
        let mut set = Self::default();
        set.push_hidden(collection.max_len as u32);
        for index in 0..collection.max_len as u16 {
            let first = set.specs.len();
            set.specs.extend(collection.key.specs.iter().chain(&collection.element.specs));
            set.gate_words(first, 0, Test::Above(index));
        }
        Self { defaults: vec![0; set.specs.len()], field_words: set.specs.len(), ..set }
    }

    fn with_fields(self, defs: &[FieldDef]) -> Result<Self, SchemaError> {
        if defs.len() > MAX_FIELDS {
            return Err(SchemaError::new(format!(
                "{} fields are more than the limit of {MAX_FIELDS}",
                defs.len()
            )));
        }
        let (mut set, mut names) = (Self { defs: defs.to_vec(), ..self }, FxHashSet::default());
        for def in defs {
            let result = if names.insert(&def.name) {
                set.push(def)
            } else {
                Err("two fields have this name".into())
            };
            result.map_err(|cause| SchemaError::new(cause).within(&def.name))?;
        }
        (set.presets, set.field_words) = (set.defaults[..].into(), set.specs.len());
        for at in 0..set.fields.len() {
            if let Some((selector, _)) = set.fields[at].gate.map(|gate| gate.from(at)) {
                set.fields[selector].selects = Some(set.presets.clone());
                set.fields[selector].is_exact = true;
            }
        }
        set.fields = set.fields.into_iter().map(FieldLayout::classified).collect();
        clear_absent(&set.fields, &mut set.defaults);
        Ok(set)
    }

    fn push(&mut self, def: &FieldDef) -> Result<(), String> {
        check_name(&def.name)?;
        let (codec, start) = (Codec::new(&def.kind)?, self.specs.len());
        if def.role.is_some() && (def.optional || !matches!(def.kind, FieldKind::Vector(_))) {
            return Err("only a vector that is not optional can be a position or a velocity".into());
        }
        if def.role.is_some() && def.when.is_some() {
            return Err(
                "a position or a velocity must always be present: move it out of the variant, option or `Vec`".into(),
            );
        }
        let index = self.fields.len();
        let gate = def.when.as_ref().map(|when| when.resolve(&self.defs[..index])).transpose()?;
        match codec {
            Codec::Long { .. } if self.long_bytes.is_some() => {
                return Err(format!(
                    "only one field of a node can be longer than {MAX_SHORT_BYTES} bytes: shorten it, or move it to another node"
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
            self.gate_words(start + 1, start, Test::Above(0));
        }
        if let Some((selector, test)) = gate.map(|gate| gate.from(index)) {
            self.gate_words(start, self.fields[selector].end as usize - 1, test);
        }
        let field = FieldLayout {
            codec,
            start: start as u32,
            end: self.specs.len() as u32,
            optional: def.optional,
            stand_in: None,
            is_exact: false,
            is_plain: false,
            gate: None,
            selects: None,
        };
        self.defaults.resize(self.specs.len(), 0);
        let default = def.default.clone().unwrap_or_else(|| zero_of(def));
        FieldWriter::run(
            std::slice::from_ref(&field),
            &mut self.defaults,
            &mut Vec::new(),
            |out| out.value(&default),
        )
        .map_err(|error: Error| format!("the default is wrong: {error}"))?;
        self.fields.push(FieldLayout { gate, ..field });
        Ok(())
    }

    /// Makes the words from `first` on that have no gate depend on the word `selector`.
    fn gate_words(&mut self, first: usize, selector: usize, test: Test) {
        for (at, spec) in self.specs.iter_mut().enumerate().skip(first) {
            spec.gate.get_or_insert(Gate::new(at - selector, test));
        }
    }

    /// Whether these words hold a value, which those of a removable node may not.
    #[inline(always)]
    pub fn is_present(&self, words: &[u32]) -> bool {
        !self.is_removable || words[0] != 0
    }

    /// Reads a value. `fields` are the set's, or a client's as they are placed in it.
    #[inline(always)]
    pub fn read<T: SyncData>(
        &self,
        fields: &[FieldLayout],
        words: &[u32],
        long: &[u8],
    ) -> Option<T> {
        if self.is_present(words) {
            T::read(&mut FieldReader::new(fields, words, long))
        } else {
            None
        }
    }

    /// Lets `write` give every field. After an error the words are partly written.
    #[inline(always)]
    pub fn write(
        &self,
        words: &mut [u32],
        long: &mut Vec<u8>,
        write: impl FnOnce(&mut FieldWriter),
    ) -> Result<(), Error> {
        if self.is_removable {
            words[0] = 1;
        }
        FieldWriter::run(&self.fields, words, long, write)
    }

    /// Runs a client's `write` of its own `fields`. One that it lacks gets its default if the write
    /// makes it present, and is cleared if it makes it absent.
    pub fn write_known(
        &self,
        fields: &[FieldLayout],
        words: &mut [u32],
        long: &mut Vec<u8>,
        write: impl FnOnce(&mut FieldWriter),
    ) -> Result<(), Error> {
        if !self.is_present(words) {
            words[..self.field_words].copy_from_slice(&self.presets);
            words[0] = 1;
        }
        // Backwards, so that each field is judged by selectors that are still as they were.
        for (at, field) in self.fields.iter().enumerate().rev() {
            if is_absent(&self.fields, at, words) {
                words[field.range()].copy_from_slice(&self.presets[field.range()]);
            }
        }
        let written = FieldWriter::run(fields, words, long, write);
        clear_absent(&self.fields, words);
        written
    }

    /// Adds a word that only the engine uses, and returns its place.
    pub fn push_hidden(&mut self, max: u32) -> u32 {
        self.specs.push(WordSpec::up_to(max));
        self.defaults.push(0);
        self.specs.len() as u32 - 1
    }

    pub fn is_gated(&self) -> bool {
        self.specs.iter().any(|spec| spec.gate.is_some())
    }

    /// The most bytes that a value takes.
    pub fn max_bytes(&self) -> usize {
        self.specs.len() * 4 + self.long_bytes.unwrap_or(0) as usize
    }
}

pub(super) fn clear_absent(fields: &[FieldLayout], words: &mut [u32]) {
    for (at, field) in fields.iter().enumerate() {
        if is_absent(fields, at, words) {
            words[field.range()].fill(0);
        }
    }
}

fn zero_of(def: &FieldDef) -> Value {
    match &def.kind {
        _ if def.optional => Value::None,
        FieldKind::Bool => Value::Bool(false),
        FieldKind::Int { .. } | FieldKind::Enum(_) => Value::Int(0),
        FieldKind::Float(_) | FieldKind::Angle { .. } => Value::Float(0.0),
        FieldKind::Direction { .. } => Value::Vector(vec![1.0, 0.0, 0.0]),
        FieldKind::Vector(axes) => Value::Vector(vec![0.0; axes.len()]),
        FieldKind::Rotation { .. } => Value::Vector(vec![0.0, 0.0, 0.0, 1.0]),
        FieldKind::Text { .. } => Value::Text(String::new()),
        FieldKind::Bytes { .. } => Value::Bytes(Vec::new()),
        FieldKind::Reference => Value::None,
    }
}

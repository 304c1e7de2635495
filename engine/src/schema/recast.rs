//! Values that pass through their fields' words without a server or a client, for the Bevy plug-in.

use super::{FieldDef, FieldSet, InputWords, SchemaError, SyncData};
use crate::error::Error;

/// The fields of one node, call or input.
pub struct Fields(FieldSet);

/// What the next tick of a host's own player takes.
#[derive(Default)]
pub struct HeldInput(Option<InputWords>);

impl Fields {
    /// Fails as a schema with these fields would.
    pub fn new(fields: &[FieldDef]) -> Result<Self, SchemaError> {
        FieldSet::new(fields).map(Self)
    }

    /// Writes a value, and reads it as another type with the same fields.
    pub fn recast<T: SyncData>(&self, value: &impl SyncData) -> Result<T, Error> {
        let (mut words, mut long) = (InputWords::from_slice(&self.0.defaults), Vec::new());
        self.0.write(&mut words, &mut long, |out| value.write(out))?;
        self.read(&words, &long)
    }

    /// Replaces the held state, and keeps the actions that no tick has taken.
    pub fn hold(&self, held: &mut HeldInput, value: &impl SyncData) -> Result<(), Error> {
        let mut words = InputWords::from_slice(&self.0.defaults);
        self.0.write(&mut words, &mut Vec::new(), |out| value.write(out))?;
        held.0.iter().for_each(|earlier| self.0.keep_one_offs(&mut words, earlier));
        held.0 = Some(words);
        Ok(())
    }

    /// The input of one tick. Its actions are then spent.
    pub fn take<T: SyncData>(&self, held: &mut HeldInput) -> Result<T, Error> {
        let words = held.0.get_or_insert_with(|| InputWords::from_slice(&self.0.defaults));
        let value = self.read(words, &[]);
        self.0.clear_one_offs(words);
        value
    }

    fn read<T: SyncData>(&self, words: &[u32], long: &[u8]) -> Result<T, Error> {
        let mismatch = || Error::WrongValue("they are those of another type".into());
        self.0.read(&self.0.fields, words, long).ok_or_else(mismatch)
    }
}

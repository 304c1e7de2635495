//! The values that are kept outside the columns: long fields and collections.

use super::journal::Journal;
use crate::elements::Elements;
use crate::schema::NodeLayout;

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Bytes(Vec<u8>),
    Collection(Box<Journal>),
}

impl Default for Cell {
    fn default() -> Self {
        Self::Bytes(Vec::new())
    }
}

impl Cell {
    pub fn new(node: &NodeLayout) -> Self {
        let collection = node.collection.as_deref();
        collection.map_or_else(Self::default, |own| Self::Collection(Box::new(Journal::new(own))))
    }

    pub fn elements(&self) -> Option<&Elements> {
        if let Self::Collection(journal) = self { Some(journal.elements()) } else { None }
    }
}

//! A bounded `Vec` as a length and the fields of every element.

use super::compound::write_each;
use super::{Hints, PLAIN_FIELD, SyncData};
use crate::limits::{MAX_FIELDS, MAX_TREE_DEPTH};
use crate::schema::derived::present;
use crate::schema::{FieldDef, FieldKind, FieldReader, FieldWriter, When, member_fields};

/// It leaves its form to its element, since a `Vec<u8>` is one field of bytes.
impl<T: SyncData> SyncData for Vec<T> {
    fn fields(hints: Hints) -> Result<Vec<FieldDef>, String> {
        T::__sync_vec_fields(hints)
    }

    #[inline]
    fn write(&self, out: &mut FieldWriter) {
        T::__sync_write_vec(self, out);
    }

    #[inline]
    fn read(input: &mut FieldReader) -> Option<Self> {
        T::__sync_read_vec(input)
    }
}

pub(super) fn fields<T: SyncData>(mut hints: Hints) -> Result<Vec<FieldDef>, String> {
    let max_len = hints.max_len.take().filter(|&max_len| max_len > 0);
    let max_len = max_len.ok_or("add `max_len = N`, the most elements that the `Vec` may hold")?;
    if hints.default.is_some() {
        return Err("a `Vec` starts empty: remove `default`".into());
    }
    (hints.max_len, hints.depth) = (hints.element_max_len.take(), hints.depth + 1);
    if hints.depth > MAX_TREE_DEPTH {
        return Err(format!(
            "`Vec`s nest {MAX_TREE_DEPTH} deep at most, so no type can hold itself"
        ));
    }
    let length = FieldKind::Int { min: 0, max: max_len.into() };
    let mut fields = vec![FieldDef::new(PLAIN_FIELD, length)];
    for index in 0..max_len {
        let element = member_fields::<T>(&index.to_string(), hints.clone())?;
        if element.is_empty() {
            return Err("the elements have no field: use an integer".into());
        }
        let when = When::Above { field: PLAIN_FIELD.into(), count: index as u16 };
        fields.extend(present(element, when));
        if fields.len() > MAX_FIELDS {
            return Err(format!(
                "a full `Vec` has more than {MAX_FIELDS} fields: lower `max_len`, or use a `list`"
            ));
        }
    }
    Ok(fields)
}

pub(super) fn write<T: SyncData>(elements: &[T], out: &mut FieldWriter) {
    out.counted(elements.len(), |out| write_each(elements, out));
}

pub(super) fn read<T: SyncData>(input: &mut FieldReader) -> Option<Vec<T>> {
    let count = u16::try_from(input.int()?).ok()?;
    input.selected(count.into(), |input| (0..count).map(|_| T::read(input)).collect())
}

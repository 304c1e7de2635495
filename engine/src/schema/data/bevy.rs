//! Bevy's `Entity` and `Transform` as fields.

use std::num::NonZeroU64;

use bevy_ecs::entity::Entity;
use bevy_transform::components::Transform;
use glam::{Quat, Vec3};

use super::{SyncData, sync_data};
use crate::ids::ObjectId;
use crate::schema::FieldKind;

/// The entity in the shape of an id, until the plug-in puts its object's in that place.
pub fn as_reference(entity: Entity) -> Option<ObjectId> {
    // The halves change places, or entity 0 would have the bits of `ObjectId::PLACEHOLDER`.
    let bits = NonZeroU64::new(entity.to_bits().rotate_left(32));
    bits.filter(|_| entity != Entity::PLACEHOLDER).map(ObjectId::from_bits)
}

/// Undoes [`as_reference`].
pub fn as_entity(reference: ObjectId) -> Option<Entity> {
    Entity::try_from_bits(reference.to_bits().get().rotate_left(32))
}

sync_data!(
    Entity,
    |hints| hints.into_field(FieldKind::Reference),
    |&entity, out| out.reference(as_reference(entity)),
    |input| Some(input.reference()?.and_then(as_entity).unwrap_or(Self::PLACEHOLDER));
    const __SYNC_IS_OBJECT_ID: bool = true;
);

/// Past this an `f32` has steps of an eighth of a unit.
const REACH: f64 = (1 << 20) as f64;

#[derive(syncgrove_derive::SyncData)]
struct SentTransform {
    #[sync(position, range = -REACH..=REACH, step = 1.0 / 1024.0)]
    translation: Vec3,
    #[sync(bits = 16)]
    rotation: Quat,
    #[sync(default = Vec3::ONE)]
    scale: Vec3,
}

sync_data!(
    Transform,
    |hints| SentTransform::fields(hints),
    |&Self { translation, rotation, scale }, out| {
        SentTransform { translation, rotation, scale }.write(out)
    },
    |input| SentTransform::read(input)
        .map(|SentTransform { translation, rotation, scale }| Self { translation, rotation, scale });
    const IS_STRUCT: bool = true;
);

//! The vectors and quaternions of other crates, as arrays of floats.

use super::{Hints, SyncData, sync_data};

macro_rules! as_array {
    ($type:ty: $array:ty, $is_rotation:literal, $from_array:ident) => {
        sync_data!(
            $type,
            |hints| <$array>::fields(Hints { rotation: hints.rotation | $is_rotation, ..hints }),
            |&value, out| <$array>::write(&value.into(), out),
            |input| <$array>::read(input).map(Self::$from_array)
        );
    };
}

macro_rules! mint_types {
    ($float:ty: $($name:ident $count:literal $is_rotation:literal),*) => {$(
        as_array!(mint::$name<$float>: [$float; $count], $is_rotation, from);
    )*};
}
mint_types!(f32: Vector2 2 false, Vector3 3 false, Vector4 4 false, Point2 2 false, Point3 3 false, Quaternion 4 true);
mint_types!(f64: Vector2 2 false, Vector3 3 false, Vector4 4 false, Point2 2 false, Point3 3 false, Quaternion 4 true);

macro_rules! glam_types {
    ($float:ty: $($name:ident $count:literal $is_rotation:literal),*) => {$(
        #[cfg(feature = "glam")]
        as_array!(glam::$name: [$float; $count], $is_rotation, from_array);

        // This lets a constant such as `Vec3::ONE` be a field's default.
        #[cfg(feature = "glam")]
        impl From<glam::$name> for crate::schema::Value {
            fn from(value: glam::$name) -> Self {
                value.to_array().into()
            }
        }
    )*};
}
glam_types!(f32: Vec2 2 false, Vec3 3 false, Vec3A 3 false, Vec4 4 false, Quat 4 true);
glam_types!(f64: DVec2 2 false, DVec3 3 false, DVec4 4 false, DQuat 4 true);

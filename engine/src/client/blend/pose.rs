use crate::schema::NodeLayout;

/// Where to show an object. What its node lacks is zero, or the identity.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// In metres.
    pub position: [f64; 3],
    /// In metres per second. A node without one has it worked out from its positions.
    pub velocity: [f64; 3],
    /// A unit quaternion: x, y, z and w.
    pub rotation: [f64; 4],
}

impl Default for Pose {
    fn default() -> Self {
        Self { position: [0.0; 3], velocity: [0.0; 3], rotation: [0.0, 0.0, 0.0, 1.0] }
    }
}

impl Pose {
    /// The value in a node's words.
    #[inline]
    pub(crate) fn read(node: &NodeLayout, words: &[u32]) -> Self {
        let vector = |field: Option<usize>| {
            let [x, y, z, _] = field.map_or([0.0; 4], |field| node.reals(field, words));
            [x, y, z]
        };
        let rotation =
            node.rotation.map_or(Self::default().rotation, |field| node.reals(field, words));
        Self { position: vector(node.position), velocity: vector(node.velocity), rotation }
    }
}

macro_rules! into_mint {
    ($($real:ty),*) => {$(
        impl From<Pose> for mint::Point3<$real> {
            /// The position.
            fn from(pose: Pose) -> Self {
                pose.position.map(|axis| axis as $real).into()
            }
        }

        impl From<Pose> for mint::Quaternion<$real> {
            /// The rotation.
            fn from(pose: Pose) -> Self {
                pose.rotation.map(|axis| axis as $real).into()
            }
        }

        impl From<Pose> for (mint::Vector3<$real>, mint::Quaternion<$real>) {
            /// The translation and the rotation.
            fn from(pose: Pose) -> Self {
                (pose.position.map(|axis| axis as $real).into(), pose.into())
            }
        }
    )*};
}

into_mint!(f32, f64);

#[cfg(feature = "glam")]
macro_rules! into_glam {
    ($real:ty: $vector:ident, $quaternion:ident, $affine:ident) => {
        impl From<Pose> for glam::$vector {
            /// The position.
            fn from(pose: Pose) -> Self {
                Self::from_array(pose.position.map(|axis| axis as $real))
            }
        }

        impl From<Pose> for glam::$quaternion {
            /// The rotation.
            fn from(pose: Pose) -> Self {
                Self::from_array(pose.rotation.map(|axis| axis as $real))
            }
        }

        impl From<Pose> for (glam::$vector, glam::$quaternion) {
            /// The translation and the rotation.
            fn from(pose: Pose) -> Self {
                (pose.into(), pose.into())
            }
        }

        impl From<Pose> for glam::$affine {
            /// From the object's space to the world's.
            fn from(pose: Pose) -> Self {
                Self::from_rotation_translation(pose.into(), pose.into())
            }
        }
    };
}

#[cfg(feature = "glam")]
into_glam!(f32: Vec3, Quat, Affine3A);
#[cfg(feature = "glam")]
into_glam!(f64: DVec3, DQuat, DAffine3);

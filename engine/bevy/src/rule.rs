//! How one component is replicated.

use syncgrove::{Audience, UnitDef};

/// How a component is replicated. Start from the default, and chain setters.
///
/// By default every player who has the entity gets each change in its tick. `Transform` alone is
/// also blended and predicted.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Rule {
    pub(crate) name: Option<String>,
    pub(crate) audience: Audience,
    pub(crate) unit: UnitDef,
    pub(crate) is_once: bool,
    pub(crate) is_rewound: bool,
    pub(crate) is_blended: Option<bool>,
    pub(crate) is_predicted: Option<bool>,
}

impl Rule {
    /// The name by which the two ends match it. The default is that of its type, without the path.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Which of the players who have the entity get the component.
    pub fn audience(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }

    /// Sends its changes on every 2^`level`-th tick only.
    pub fn level(self, level: u8) -> Self {
        Self { unit: self.unit.level(level), ..self }
    }

    /// Sends it when it is added or removed, and never looks for changes. A late joiner also gets the
    /// value that it had at first.
    pub fn once(self) -> Self {
        Self { is_once: true, ..self }
    }

    /// Keeps its recent past, for [`SyncServer::rewound`](crate::SyncServer::rewound).
    pub fn rewind(self) -> Self {
        Self { is_rewound: true, ..self }
    }

    /// Whether a client sets it in each frame to a value between two states, and not to the newest.
    pub fn blended(self, is_blended: bool) -> Self {
        Self { is_blended: Some(is_blended), ..self }
    }

    /// Whether it is predicted and rolled back on an entity that is [`Predicted`](crate::Predicted).
    pub fn predicted(self, is_predicted: bool) -> Self {
        Self { is_predicted: Some(is_predicted), ..self }
    }
}

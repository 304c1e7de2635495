//! Measures syncgrove with one server and a real client for each player, on a simulated clock.
//!
//! A [`Source`] yields frames of changes, [`measure`] replicates them, and a [`Summary`] has the
//! figures. An [`Observer`] sees every tick.
//!
//! ```
//! use syncgrove_bench::{Overrides, Seeded, Settings, measure};
//!
//! let small = Overrides { objects: Some(50), players: Some(2), ..Overrides::default() };
//! let mut source = Seeded::named("arena", small, 1)?;
//! let settings = Settings { ticks: Some(10), ..Settings::default() };
//! let summary = measure(&mut source, &settings, &mut ())?;
//! assert_eq!((summary.updates_per_tick, summary.mismatches), (100.0, 0));
//! # anyhow::Ok(())
//! ```

mod age;
mod battle;
mod blend;
mod check;
pub mod cli;
mod conditions;
mod handover;
pub mod heap;
mod inspection;
mod ledger;
pub mod live;
mod method;
mod mix;
mod mixed;
mod network;
pub mod object;
mod progress;
mod projection;
mod recording;
mod recovery;
mod report;
mod scenario;
mod scene;
mod seat;
mod seeded;
mod shooter;
mod sight;
pub mod soak;
mod source;
mod spread;
mod stage;
mod summary;
mod sweep;
mod tap;
mod text;
pub mod workload;

pub use age::{Ages, BAND_METRES};
pub use battle::Battle;
pub use blend::{Blend, BlendSummary, measure_blend};
pub use conditions::Conditions;
pub use handover::{HandOverSummary, measure_hand_overs};
pub use method::{Observer, Phase, Settings, Unreachable, measure, project};
pub use mix::LinkShare;
pub use network::{LinkTrace, Network};
pub use progress::Progress;
pub use projection::Projection;
pub use recording::{Recording, Replay, Row};
pub use report::{Report, ReportFlag};
pub use scenario::{Population, Scenario, ScenarioFile};
pub use scene::{Scene, Viewer};
pub use seat::Seat;
pub use seeded::{Overrides, Seeded};
pub use shooter::{ShooterSummary, measure_shooter, measure_shooter_through_edge};
pub use source::{Changes, Plan, Source};
pub use stage::{Sample, Stage};
pub use summary::{PhaseTimes, Summary};
pub use tap::Tap;

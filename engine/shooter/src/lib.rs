//! A top-down shooter for two teams. Read it in this order:
//!
//! 1. [`types`] declares what is replicated.
//! 2. [`rules`] is the step function that both ends run, on a [`map`].
//! 3. [`Host`] runs it on the server, and judges the shots.
//! 4. [`Player`] runs it ahead on a client, and says what to draw. A [`Bot`] plays from that.
//! 5. [`KillCam`] replays the last seconds to a soldier who has fallen.
//!
//! Nothing here does I/O, so it runs on the rig as it does over a network.
//!
//! ```
//! use syncgrove::sim::{LinkConfig, Rig};
//! use syncgrove_shooter::{Bot, Host, Player, types};
//!
//! let mut rig = Rig::new(types::schema(), Host::config(), 1)?;
//! let mut host = Host::new(&mut rig.server, 3600)?;
//! let (mut bot, mut player) = (Bot::new(1), Player::default());
//! let seat = rig.join(LinkConfig::default())?;
//! host.join(&mut rig.server, rig.seats[seat].player, "Ada")?;
//! for _ in 0..120 {
//!     host.step(&mut rig.server)?;
//!     rig.step_frames(|_, seat, now| {
//!         let controls = bot.play(player.view());
//!         player.frame(&mut seat.client, now, controls).unwrap();
//!     });
//!     rig.events.drain(..).try_for_each(|event| host.handle(&mut rig.server, &event))?;
//! }
//! assert_eq!(player.view().me().unwrap().health, Some(100));
//! # Ok::<_, syncgrove::Error>(())
//! ```

mod bot;
mod host;
mod kill_cam;
pub mod map;
mod player;
pub mod rules;
pub mod types;

pub use bot::Bot;
pub use host::{Host, Ruling};
pub use kill_cam::KillCam;
pub use player::{Figure, News, Player, View};

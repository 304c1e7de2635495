//! Chained setters for the settings. Those can gain fields, so other crates cannot write them as
//! struct literals.

use std::time::Duration;

use crate::{
    AuthorityConfig, Bandwidth, BlendConfig, BlendMode, ClientConfig, Config, ErrorSmoothing, Grid,
    Plane, PlayerOptions, Relevance, Threads, Tick, WorldId,
};

/// A setter for each field. That of an optional field takes the value without its `Some`.
macro_rules! setters {
    ($settings:ident { $($field:ident: $value:ty $(=> $wrap:ident)?),* $(,)? }) => {
        impl $settings {$(
            #[doc = concat!("Sets [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
            #[must_use]
            pub fn $field(self, $field: $value) -> Self {
                Self { $field: $($wrap)?($field), ..self }
            }
        )*}
    };
}

setters!(Config {
    threads: Threads,
    tick_rate: f32,
    history_ticks: u32,
    grid: Grid,
    relevance: Relevance,
    max_objects: usize,
    max_players: usize,
    max_events: usize,
    timeout: Duration,
    max_lag: Duration,
    queue_bytes: usize,
    inbox_bytes: usize,
    calls_per_second: u32,
    max_datagrams_per_tick: usize,
    datagram_overhead: usize,
    uplink_bytes_per_second: u64 => Some,
    backs_off: bool,
    oldest_share: f64,
    max_state_age: Duration => Some,
    checksums_per_tick: u32,
    authority: AuthorityConfig,
    max_rewind: Duration,
    max_view_delay: Duration,
    seed: u64,
    first_tick: Tick,
    stopwatch: fn() -> Duration => Some,
});

setters!(Grid {
    cell_size: f64,
    plane: Plane,
    hysteresis: f64,
    near_distance: f64,
    slow_distance: f64 => Some,
});

setters!(AuthorityConfig { timeout: Duration, hysteresis: f64, load_cap: usize });

setters!(PlayerOptions { bandwidth: Bandwidth, world: WorldId });

setters!(Bandwidth {
    datagram_bytes: usize,
    send_interval: Duration,
    bytes_per_second: u64 => Some,
    reliable_bytes_per_second: u64 => Some,
    unreliable_bytes_per_second: u64 => Some,
});

setters!(ClientConfig {
    nonce: u64,
    datagram_bytes: usize,
    bytes_per_second: u64,
    queue_bytes: usize,
    timeout: Duration,
    max_objects: usize,
    max_events: usize,
    held_call_bytes: usize,
    blend: BlendConfig,
    input_delay_ticks: u8,
});

setters!(BlendConfig {
    mode: BlendMode,
    delay_intervals: f64,
    max_delay: Duration,
    max_prediction: Duration,
    stop_time: Duration,
    smoothing: ErrorSmoothing,
    smoothing_time: Duration,
    snap_on_screen: f64,
    snap_off_screen: f64,
});

//! The bots' threads. A crowd on the server's own machine takes only the time that the server leaves.

use anyhow::Result;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::BotSettings;

/// Fewer bots are in nobody's way, and should not starve behind other work on the machine.
const CROWD: usize = 100;

pub(super) fn for_bots(settings: &BotSettings) -> Result<ThreadPool> {
    let gives_way = settings.count >= CROWD && settings.address.ip().is_loopback();
    let start = move |_| {
        if gives_way {
            run_only_when_idle();
        }
    };
    Ok(ThreadPoolBuilder::new().start_handler(start).build()?)
}

/// A high `nice` is not enough: a thread of the server that wakes would still wait for a time slice.
#[cfg(target_os = "linux")]
fn run_only_when_idle() {
    use thread_priority::{
        NormalThreadSchedulePolicy, ThreadPriority, ThreadSchedulePolicy,
        set_thread_priority_and_policy, thread_native_id,
    };

    let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
    // Where this is refused, the server's report shows it as late ticks.
    _ = set_thread_priority_and_policy(thread_native_id(), ThreadPriority::Min, idle);
}

#[cfg(not(target_os = "linux"))]
fn run_only_when_idle() {}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::time::Duration;

    use syncgrove_net::Identity;
    use thread_priority::{
        NormalThreadSchedulePolicy, ThreadSchedulePolicy, thread_schedule_policy,
    };

    use super::*;

    #[test]
    fn only_a_crowd_on_the_servers_machine_gives_way() {
        let fingerprint = Identity::self_signed().unwrap().fingerprint();
        // This opens no socket.
        let policy = |address: &str, count| {
            let (address, length, patience) =
                (address.parse().unwrap(), Duration::ZERO, Duration::ZERO);
            let settings = BotSettings { address, fingerprint, count, length, patience };
            for_bots(&settings).unwrap().install(|| thread_schedule_policy().unwrap())
        };
        let idle = ThreadSchedulePolicy::Normal(NormalThreadSchedulePolicy::Idle);
        assert_eq!(policy("127.0.0.1:1", CROWD), idle);
        let own = thread_schedule_policy().unwrap();
        assert_eq!([policy("127.0.0.1:1", CROWD - 1), policy("192.0.2.1:1", CROWD)], [own; 2]);
    }
}

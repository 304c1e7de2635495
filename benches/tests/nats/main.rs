//! Origins and edges over a real `nats-server` on loopback. `.ci/nats` installs that, and runs these.

mod faults;
mod processes;
mod sessions;
mod shooter;

//! The tool, as a library and as a command.

mod checking;
mod command_line;
mod live;
mod motion;
mod recordings;
mod runs;
mod soak;
mod workload;

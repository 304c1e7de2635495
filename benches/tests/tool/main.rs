//! The tool, as a library and as a command.

mod checking;
mod command_line;
mod feed;
mod headlines;
mod live;
mod motion;
mod recordings;
mod reports;
mod runs;
mod scenario_files;
mod scenario_runs;
mod shooter;
mod soak;
mod sweeps;
mod workload;
mod worst_player;

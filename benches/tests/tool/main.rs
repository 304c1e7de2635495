//! The tool, as a library and as a command.

mod live;
mod workload;

//! The command line of `syncgrove-bench`.

use std::process::ExitCode;

use syncgrove_bench::{cli, heap};

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

fn main() -> ExitCode {
    cli::main()
}

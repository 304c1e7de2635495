//! `play`: the shooter for people, in their browsers.

use std::io::{Write, stdout};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::Result;
use clap::value_parser;
use serde_json::json;

use crate::shooter::{LiveGame, Pages};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder that `engine/web/build shooter` has made
    page: PathBuf,
    /// On loopback: TCP for the page, and UDP for the game. 0 takes any free ones
    #[arg(long, value_name = "N", default_value_t = 7777)]
    port: u16,
    /// Native clients that play along, over encrypted UDP
    #[arg(long, value_name = "N", default_value_t = 7, value_parser = value_parser!(u16).range(..=64))]
    bots: u16,
    /// Print the page's address as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, self.port));
        let pages = Pages::open(&self.page, address)?;
        let game = LiveGame::start(address, pages.origins(), self.bots)?;
        let (interrupt, interrupted) = mpsc::channel();
        ctrlc::set_handler(move || _ = interrupt.send(()))?;
        let [page, _] = pages.origins();
        match self.json {
            true => writeln!(stdout(), "{}", json!({ "page": page }))?,
            false => writeln!(stdout(), "open {page} in a browser; Ctrl-C stops the game")?,
        }
        pages.serve(game.contact());
        game.run(|| interrupted.try_recv().is_err()).map(|()| ExitCode::SUCCESS)
    }
}

//! Serves the shooter's page, and tells it where the game is.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use tiny_http::{Header, Response, Server};
use walkdir::WalkDir;

/// The text of `/server.json`, which changes with the certificate.
pub type Contact = Arc<Mutex<String>>;

pub struct Pages {
    http: Server,
    /// By their path in a request. They are read at the start, so no request reaches the disk.
    files: HashMap<String, Vec<u8>>,
}

impl Pages {
    pub fn open(folder: &Path, address: SocketAddr) -> Result<Self> {
        ensure!(
            folder.join("wasm/shooter_bg.wasm").is_file(),
            "{} is not the shooter's page: `engine/web/build shooter` makes it",
            folder.display()
        );
        let mut files = HashMap::new();
        for entry in WalkDir::new(folder) {
            let path = entry?.into_path();
            if path.is_file() {
                let parts = path.strip_prefix(folder)?.iter();
                let name = parts.map(|part| format!("/{}", part.display())).collect();
                files.insert(
                    name,
                    std::fs::read(&path).with_context(|| path.display().to_string())?,
                );
            }
        }
        let http = Server::http(address);
        let http = http.map_err(|cause| anyhow!("cannot serve the page on {address}: {cause}"))?;
        Ok(Self { http, files })
    }

    pub fn origins(&self) -> [String; 2] {
        let port = self.http.server_addr().to_ip().expect("it was bound to one").port();
        ["127.0.0.1", "localhost"].map(|host| format!("http://{host}:{port}"))
    }

    /// On a thread of its own, until the process ends.
    pub fn serve(self, contact: Contact) {
        std::thread::spawn(move || {
            for request in self.http.incoming_requests() {
                let path = request.url().split('?').next().filter(|&path| path != "/");
                let path = path.unwrap_or("/index.html");
                let body = match path {
                    "/server.json" => contact.lock().ok().map(|text| text.as_bytes().to_vec()),
                    path => self.files.get(path).cloned(),
                };
                let kind = mime_guess::from_path(path).first_raw().unwrap_or("text/plain");
                let kind = Header::from_bytes("Content-Type", kind).expect("it is ASCII");
                // A browser that has gone needs no answer.
                _ = match body {
                    Some(body) => request.respond(Response::from_data(body).with_header(kind)),
                    None => request.respond(Response::empty(404)),
                };
            }
        });
    }
}

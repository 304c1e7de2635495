//! How to reach NATS, and what can go wrong.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::MAX_WORLD_BYTES;

/// Anything else could mean something in a subject.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const RECONNECT_DELAY: Duration = Duration::from_millis(100);
const PING_INTERVAL: Duration = Duration::from_secs(2);
/// The messages that can wait to be sent, and those of one subject that can wait to be read.
const QUEUED_MESSAGES: usize = 1 << 16;

/// Why an origin or an edge cannot start or go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum NatsError {
    /// A setting makes no sense. The text says which.
    #[error("{0}")]
    Invalid(String),
    /// NATS cannot be reached, or has refused the credentials.
    #[error("cannot connect to NATS: {0}")]
    Connect(String),
    /// No origin has answered in time.
    #[error("no origin of the world `{world}` has answered{}", .cause.as_ref().map_or(String::new(), |own| format!(": {own}")))]
    NoOrigin {
        /// The name that was asked for.
        world: String,
        /// Why one has refused the edge, if it has.
        cause: Option<String>,
    },
    /// The edge's port or server has failed.
    #[error(transparent)]
    Net(#[from] syncgrove_net::NetError),
}

/// How to reach NATS, and which world to use there.
#[derive(Clone)]
#[non_exhaustive]
pub struct NatsConfig {
    /// Like `nats://host:4222`, or `tls://host:4222` to insist on TLS. `user:password@` or `token@` may
    /// come before the host.
    pub url: String,
    /// Any text. An origin and its edges have the same, and each world has one origin.
    pub world: String,
    /// A `.creds` file of NATS, with a JWT and a key.
    pub credentials: Option<PathBuf>,
    /// A PEM file of the authorities to trust, in the place of the system's.
    pub root_certificates: Option<PathBuf>,
    /// The PEM files of a certificate and its key, for a NATS that asks for one.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
}

impl NatsConfig {
    /// Without any file.
    pub fn new(url: &str, world: &str) -> Self {
        let (credentials, root_certificates, client_certificate) = (None, None, None);
        Self {
            url: url.into(),
            world: world.into(),
            credentials,
            root_certificates,
            client_certificate,
        }
    }

    /// What all the world's subjects start with.
    pub(crate) fn prefix(&self) -> Result<String, NatsError> {
        if !(1..=MAX_WORLD_BYTES).contains(&self.world.len()) {
            return Err(NatsError::Invalid(format!(
                "a world's name must have 1 to {MAX_WORLD_BYTES} bytes"
            )));
        }
        Ok(format!("syncgrove.{}.", utf8_percent_encode(&self.world, ESCAPED)))
    }

    pub(crate) async fn connect(&self) -> Result<async_nats::Client, NatsError> {
        let invalid = |what: &str, cause| NatsError::Invalid(format!("{what}: {cause}"));
        let address: ServerAddr =
            self.url.parse().map_err(|cause| invalid("NATS's URL is wrong", cause))?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut options = match (address.username().map(decoded), address.password().map(decoded)) {
            (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
            (Some(token), None) => ConnectOptions::with_token(token),
            (None, _) => ConnectOptions::new(),
        };
        if let Some(path) = &self.credentials {
            let read = options.credentials_file(path).await;
            options =
                read.map_err(|cause| invalid(&format!("cannot use {}", path.display()), cause))?;
        }
        if let Some(path) = self.root_certificates.clone() {
            options = options.add_root_certificates(path).require_tls(true);
        }
        if let Some((certificate, key)) = self.client_certificate.clone() {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        let options =
            (options.reconnect_delay_callback(|_| RECONNECT_DELAY).ping_interval(PING_INTERVAL))
                .client_capacity(QUEUED_MESSAGES)
                .subscription_capacity(QUEUED_MESSAGES);
        options.connect(address).await.map_err(|cause| NatsError::Connect(cause.to_string()))
    }
}

/// It leaves out the URL, which can have a password.
impl std::fmt::Debug for NatsConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NatsConfig").field("world", &self.world).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_part_of_a_subject_and_no_two_share_one() {
        let prefix = |name| NatsConfig::new("", name).prefix().map_err(|error| error.to_string());
        assert_eq!(prefix("eu-1_a").unwrap(), "syncgrove.eu-1_a.");
        assert_eq!(prefix("a.* >\r\né").unwrap(), "syncgrove.a%2E%2A%20%3E%0D%0A%C3%A9.");
        assert_eq!(prefix("a%2E").unwrap(), "syncgrove.a%252E.");
        assert_eq!(prefix("").unwrap_err(), "a world's name must have 1 to 128 bytes");
    }
}

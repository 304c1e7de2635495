//! The certificate and key by which a server is known.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use quinn_proto::crypto::rustls::QuicServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::error::NetError;
use crate::{crypto, quic};

/// Browsers take a certificate by its hash only if it is valid for at most 14 days.
const SHORT_LIFE: Duration = Duration::from_hours(13 * 24);
/// For a browser whose clock is behind.
const BACKDATING: Duration = Duration::from_hours(23);

/// The SHA-256 hash of a server's certificate.
///
/// It prints as 64 hex digits, and parses from them in either case, with or without colons.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; SHA256_OUTPUT_LEN]);

impl Fingerprint {
    pub(crate) fn of(certificate: &CertificateDer) -> Self {
        Self(digest(&SHA256, certificate).as_ref().try_into().expect("the length of SHA-256"))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fingerprint({self})")
    }
}

impl FromStr for Fingerprint {
    type Err = NetError;

    fn from_str(text: &str) -> Result<Self, NetError> {
        let digits = text.trim().chars().filter(|&symbol| symbol != ':');
        let digits: Option<Vec<_>> = digits.map(|digit| digit.to_digit(16)).collect();
        match digits {
            Some(digits) if digits.len() == 2 * SHA256_OUTPUT_LEN => {
                Ok(Self(std::array::from_fn(|at| (digits[2 * at] * 16 + digits[2 * at + 1]) as u8)))
            }
            _ => Err(NetError::Invalid(format!("a fingerprint is 64 hex digits, not `{text}`"))),
        }
    }
}

/// A server's certificate chain and private key.
#[derive(Clone)]
pub struct Identity {
    pub(crate) tls: Arc<QuicServerConfig>,
    fingerprint: Fingerprint,
    pem: (String, String),
    expires: Option<SystemTime>,
}

fn unmade(cause: rcgen::Error) -> NetError {
    NetError::Credentials(format!("cannot make a key: {cause}"))
}

impl Identity {
    /// Makes a new key and certificate. Clients trust it by its [`fingerprint`](Self::fingerprint).
    pub fn self_signed() -> Result<Self, NetError> {
        Self::make(|_| {})
    }

    /// Like [`Self::self_signed`], but browsers can pin it too. For that it ends after 13 days: before
    /// it [`expires`](Self::expires), give the server another with `NetServer::set_identity`.
    pub fn short_lived() -> Result<Self, NetError> {
        let now = SystemTime::now();
        let (from, until) = (now - BACKDATING, now + SHORT_LIFE);
        let made = Self::make(|own| (own.not_before, own.not_after) = (from.into(), until.into()))?;
        Ok(Self { expires: Some(until), ..made })
    }

    /// The key is P-256, which is the only kind that browsers pin.
    fn make(adjust: impl FnOnce(&mut rcgen::CertificateParams)) -> Result<Self, NetError> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(unmade)?;
        let mut settings =
            rcgen::CertificateParams::new([quic::PINNED_NAME.into()]).map_err(unmade)?;
        adjust(&mut settings);
        Self::from_pem(&settings.self_signed(&key).map_err(unmade)?.pem(), &key.serialize_pem())
    }

    /// Takes a chain, with the server's own certificate first, and its unencrypted key. One text
    /// that holds both can be given twice.
    pub fn from_pem(chain: &str, key: &str) -> Result<Self, NetError> {
        Self::load(chain, key, crypto::default_provider())
    }

    /// Like [`Self::from_pem`], with the game's own cryptography for the key and the sessions. It
    /// fails if `provider` cannot serve QUIC. Needs the feature `custom-provider`.
    #[cfg(feature = "custom-provider")]
    pub fn from_pem_with_provider(
        chain: &str,
        key: &str,
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, NetError> {
        Self::load(chain, key, provider)
    }

    fn load(chain: &str, key: &str, provider: Arc<CryptoProvider>) -> Result<Self, NetError> {
        let certificates = read_certificates(chain)?;
        let fingerprint = Fingerprint::of(&certificates[0]);
        let private = PrivateKeyDer::from_pem_slice(without_mark(key)).map_err(|cause| {
            NetError::Credentials(format!("cannot read an unencrypted PEM private key: {cause}"))
        })?;
        let mut tls = crypto::tls13(rustls::ServerConfig::builder_with_provider(provider))?
            .with_no_client_auth()
            .with_single_cert(certificates, private)
            .map_err(|cause| {
                NetError::Credentials(format!("the key does not suit the certificate: {cause}"))
            })?;
        tls.alpn_protocols = vec![quic::PROTOCOL.into(), quic::WEB_PROTOCOL.into()];
        tls.send_tls13_tickets = 0;
        let tls = Arc::new(tls.try_into().map_err(crypto::unsuitable)?);
        Ok(Self { tls, fingerprint, pem: (chain.into(), key.into()), expires: None })
    }

    /// The chain and the private key, for [`Self::from_pem`]. Save them to keep a fingerprint.
    pub fn to_pem(&self) -> (&str, &str) {
        (&self.pem.0, &self.pem.1)
    }

    /// When browsers stop taking one that [`Self::short_lived`] has made. `None` for any other.
    pub fn expires(&self) -> Option<SystemTime> {
        self.expires
    }

    /// What clients pin.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("fingerprint", &self.fingerprint).finish_non_exhaustive()
    }
}

/// A byte order mark would hide the first section, and so make the wrong certificate the server's.
fn without_mark(pem: &str) -> &[u8] {
    pem.trim_start_matches('\u{feff}').as_bytes()
}

/// At least one.
pub(crate) fn read_certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, NetError> {
    match CertificateDer::pem_slice_iter(without_mark(pem)).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(NetError::Credentials("the text holds no PEM certificate".into())),
        Err(cause) => Err(NetError::Credentials(format!("cannot read a certificate: {cause}"))),
    }
}

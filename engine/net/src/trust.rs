//! How a client knows that it has reached the right server.

use std::sync::{Arc, OnceLock};

use quinn_proto::crypto::rustls::QuicClientConfig;
use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::error::{JoinError, NetError};
use crate::identity::{Fingerprint, read_certificates};
use crate::quic;

/// The servers that a client will talk to. There is no way to trust every server.
#[derive(Clone, Debug)]
pub struct Trust(Rule);

#[derive(Clone, Debug)]
enum Rule {
    Pinned(Fingerprint),
    Chain { roots: Arc<RootCertStore>, name: String },
}

/// Where a handshake leaves the details that a TLS error has no room for.
pub(crate) type Mismatch = Arc<OnceLock<JoinError>>;

impl Trust {
    /// The server that holds the key of this certificate, whatever its names and dates.
    pub fn pinned(fingerprint: Fingerprint) -> Self {
        Self(Rule::Pinned(fingerprint))
    }

    /// A server whose certificate for `name` leads to one of these PEM certificates.
    pub fn authority(roots: &str, name: &str) -> Result<Self, NetError> {
        Self::chain(read_certificates(roots)?, name)
    }

    /// A server whose certificate for `name` leads to a root in the operating system's store.
    pub fn system_roots(name: &str) -> Result<Self, NetError> {
        Self::chain(rustls_native_certs::load_native_certs().certs, name)
    }

    fn chain(certificates: Vec<CertificateDer>, name: &str) -> Result<Self, NetError> {
        ServerName::try_from(name).map_err(|_| {
            NetError::Invalid(format!("`{name}` is neither a host name nor an IP address"))
        })?;
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(certificates) {
            (0, _) => Err(NetError::Credentials("no usable root certificate was found".into())),
            _ => Ok(Self(Rule::Chain { roots: Arc::new(roots), name: name.into() })),
        }
    }

    pub(crate) fn server_name(&self) -> &str {
        match &self.0 {
            Rule::Pinned(_) => quic::PINNED_NAME,
            Rule::Chain { name, .. } => name,
        }
    }

    pub(crate) fn tls(&self, mismatch: &Mismatch) -> Arc<QuicClientConfig> {
        let provider = quic::provider();
        let algorithms = provider.signature_verification_algorithms;
        let builder = quic::tls13(rustls::ClientConfig::builder_with_provider(provider));
        let builder = match &self.0 {
            &Rule::Pinned(expected) => {
                let pin = Pin { expected, algorithms, mismatch: mismatch.clone() };
                builder.dangerous().with_custom_certificate_verifier(Arc::new(pin))
            }
            Rule::Chain { roots, .. } => builder.with_root_certificates(roots.clone()),
        };
        let mut tls = builder.with_no_client_auth();
        tls.alpn_protocols = vec![quic::PROTOCOL.into()];
        tls.resumption = Resumption::disabled();
        Arc::new(tls.try_into().expect("ring has QUIC's initial cipher suite"))
    }
}

/// Stands in for the check of the chain only. The server still proves that it holds the key.
#[derive(Debug)]
struct Pin {
    expected: Fingerprint,
    algorithms: WebPkiSupportedAlgorithms,
    mismatch: Mismatch,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _intermediates: &[CertificateDer],
        _name: &ServerName,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (expected, found) = (self.expected, Fingerprint::of(certificate));
        if found == expected {
            return Ok(ServerCertVerified::assertion());
        }
        _ = self.mismatch.set(JoinError::WrongFingerprint { expected, found });
        Err(CertificateError::ApplicationVerificationFailure.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

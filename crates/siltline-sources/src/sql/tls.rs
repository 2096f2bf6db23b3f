//! TLS settings, named and meant as in libpq.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use siltline_change::SourceError;

use super::Result;
use super::address::Address;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub struct Tls {
    pub mode: TlsMode,
    /// `None` means the system's.
    root_file: Option<PathBuf>,
    /// The files of a client certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    /// Removes the TLS options from `address`. Paths start from `directory`.
    pub fn take(address: &mut Address, directory: &Path) -> Result<Self> {
        let root = address.take("sslrootcert").or_else(|| address.take("sslca"));
        let system_roots = root.as_deref() == Some("system");
        let root_file = root.filter(|_| !system_roots).map(|path| directory.join(path));
        let mode = match address.take("sslmode").map(|mode| mode.to_lowercase().replace('_', "-")).as_deref() {
            None if system_roots => TlsMode::VerifyFull,
            Some("disable" | "disabled") => TlsMode::Disable,
            Some("allow") => TlsMode::Allow,
            None | Some("prefer" | "preferred") => TlsMode::Prefer,
            Some("require" | "required") if root_file.is_none() && !system_roots => TlsMode::Require,
            Some("require" | "required" | "verify-ca") if !system_roots => TlsMode::VerifyCa,
            // Anyone can get a certificate from a public authority, so there the name has to match.
            Some("require" | "required" | "verify-ca" | "verify-full" | "verify-identity") => TlsMode::VerifyFull,
            Some(other) => {
                return Err(SourceError::Definition(format!(
                    "`sslmode` is `{other}`; give disable, allow, prefer, require, verify-ca or verify-full"
                )));
            }
        };
        if mode == TlsMode::VerifyCa && root_file.is_none() {
            return Err(SourceError::Definition("`sslmode=verify-ca` needs `sslrootcert`".to_owned()));
        }
        let identity = match (address.take("sslcert"), address.take("sslkey")) {
            (Some(certificate), Some(key)) => Some((directory.join(certificate), directory.join(key))),
            (None, None) => None,
            _ => return Err(SourceError::Definition("give both `sslcert` and `sslkey`, or neither".to_owned())),
        };
        Ok(Self { mode, root_file, identity })
    }

    /// Whether to use TLS, for each try at connecting.
    pub fn tries(&self) -> &'static [bool] {
        match self.mode {
            TlsMode::Disable => &[false],
            TlsMode::Allow => &[false, true],
            TlsMode::Prefer => &[true, false],
            _ => &[true],
        }
    }

    /// The authorities to trust; none if the mode verifies nothing.
    fn roots(&self) -> Result<Vec<CertificateDer<'static>>> {
        match &self.root_file {
            _ if self.mode < TlsMode::VerifyCa => Ok(Vec::new()),
            Some(path) => certificates(path),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }

    pub fn client_config(&self) -> Result<ClientConfig> {
        let unusable = |error: rustls::Error| SourceError::Definition(format!("cannot set up TLS: {error}"));
        let provider = Arc::new(aws_lc_rs::default_provider());
        let trusted = self.roots()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let verifier =
            Verifier { mode: self.mode, trusted, roots, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
        builder.with_client_auth_cert(certificates(certificate)?, key).map_err(unusable)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => Err(unreadable(path, "it holds no PEM certificate")),
        outcome => outcome.map_err(|error| unreadable(path, error)),
    }
}

fn unreadable(path: &Path, why: impl std::fmt::Display) -> SourceError {
    SourceError::Definition(format!("cannot read {}: {why}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    mode: TlsMode,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode >= TlsMode::VerifyCa {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed certificate that was given as the root has no chain to check.
            if !self.trusted.iter().any(|trusted| trusted == certificate) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if self.mode == TlsMode::VerifyFull {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

//! The check of a server's certificate against the trusted ones.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};

use super::roots::Roots;

pub(super) const NO_ROOTS: &str = "this system has no CA certificates";

#[derive(Debug)]
pub(super) struct Verifier {
    /// A bundle's certificates, or else the system's once they are needed.
    roots: OnceLock<Roots>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Trusts `bundle` alone, or without one what the system trusts.
    pub fn new(bundle: Option<Roots>) -> Self {
        Self {
            roots: bundle.map(OnceLock::from).unwrap_or_default(),
            algorithms: provider().signature_verification_algorithms,
        }
    }

    /// Starts to load the system's certificates on another thread, so that this overlaps with connecting.
    pub fn preload(self: &Arc<Self>) {
        if self.roots.get().is_none() {
            let verifier = self.clone();
            tokio::task::spawn_blocking(move || {
                verifier.roots();
            });
        }
    }

    /// Waits for a load that has begun, and otherwise does it.
    fn roots(&self) -> &Roots {
        self.roots.get_or_init(Roots::of_system)
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far smaller than aws-lc")]
pub(super) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn is_marked_as_a_ca(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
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
        let parsed = ParsedCertificate::try_from(certificate)?;
        let (Roots { store, certificates }, algorithms) = (self.roots(), self.algorithms.all);
        if store.is_empty() {
            return Err(rustls::Error::General(NO_ROOTS.to_owned()));
        }
        match verify_server_cert_signed_by_trust_anchor(&parsed, store, intermediates, now, algorithms) {
            // `openssl req -x509` marks a server's own certificate as a CA, which rustls refuses. Like
            // OpenSSL, take it if that very certificate is trusted. Its dates were checked before this error.
            Err(error) if is_marked_as_a_ca(&error) && certificates.contains(certificate) => {}
            verdict => verdict?,
        }
        verify_server_name(&parsed, name)?;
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

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// As `openssl req -x509` makes one.
    fn self_signed(last_year: i32) -> Certificate {
        let mut params = CertificateParams::new(["store.test".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(last_year, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    fn trusting(root: &Certificate) -> Verifier {
        Verifier::new(Some(Roots::of_bundle(root.pem().as_bytes()).unwrap()))
    }

    fn accepts(trusted: &Certificate, shown: &Certificate, host: &str) -> bool {
        let name = host.try_into().unwrap();
        trusting(trusted).verify_server_cert(shown.der(), &[], &name, &[], UnixTime::now()).is_ok()
    }

    #[test]
    fn a_self_signed_certificate_must_be_the_trusted_one_in_date_and_for_the_host() {
        let (good, expired) = (self_signed(2099), self_signed(2001));
        assert!(accepts(&good, &good, "store.test"));
        assert!(!accepts(&good, &good, "other.test"));
        assert!(!accepts(&good, &self_signed(2099), "store.test"));
        assert!(!accepts(&expired, &expired, "store.test"));
    }
}

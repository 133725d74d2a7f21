//! The certificates that a client trusts, and the check of a server's against them.

use std::env::split_paths;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::env::variable;

#[derive(Debug)]
pub(super) struct Roots {
    store: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
    /// Parallel requests open a connection each, and all are shown the same chain. It is checked once.
    last_trusted: Mutex<Option<Shown>>,
}

/// Everything that the check of a chain depends on: its certificates, and the time to the second.
#[derive(Debug, PartialEq)]
struct Shown {
    chain: Vec<CertificateDer<'static>>,
    at: UnixTime,
}

impl Roots {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().map(|der| CertificateDer::from(der.as_ref())));
        let algorithms = provider().signature_verification_algorithms;
        Self { store, certificates, algorithms, last_trusted: Mutex::default() }
    }

    /// Every certificate in `pem`, all of which must be sound.
    pub fn of_bundle(pem: &[u8]) -> Result<Self, String> {
        // OpenSSL also takes an older label, and the byte order mark that Windows puts before each
        // file of a bundle. The parser would pass over such a certificate without a word.
        let pem = String::from_utf8_lossy(pem).replace('\u{feff}', "");
        let pem = pem.replace(" X509 CERTIFICATE-----", " CERTIFICATE-----");
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
        let roots = Self::new(certificates.map_err(|_| "it is not valid PEM")?);
        match roots.certificates.len() {
            0 if pem.contains("BEGIN TRUSTED CERTIFICATE") => {
                Err("it is in OpenSSL's TRUSTED CERTIFICATE form; give a bundle of plain certificates"
                    .to_owned())
            }
            0 => Err("it holds no PEM certificate".to_owned()),
            count if count > roots.store.len() => Err("it holds a malformed certificate".to_owned()),
            _ => Ok(roots),
        }
    }

    /// What the system trusts, or what `SSL_CERT_FILE` and `SSL_CERT_DIR` name in its place.
    pub fn of_system() -> Self {
        let load = |file: Option<&Path>, folder: Option<&Path>| {
            rustls_native_certs::load_certs_from_paths(file, folder).certs
        };
        let (file, folders) = (variable(&["SSL_CERT_FILE"]), variable(&["SSL_CERT_DIR"]));
        let (file, folders) = match (file, folders) {
            (None, None) => system_paths(),
            (file, folders) => (file.map(PathBuf::from), folders.iter().flat_map(split_paths).collect()),
        };
        let in_folders = folders.iter().flat_map(|folder| load(None, Some(folder)));
        Self::new(load(file.as_deref(), None).into_iter().chain(in_folders).collect())
    }
}

/// The system's bundle, or else its folders, which hold the same certificates file by file.
///
/// macOS has a bundle too. Its keychain is not read: the AWS CLI does not read it either, and a
/// program that does cannot be linked without Apple's SDK.
fn system_paths() -> (Option<PathBuf>, Vec<PathBuf>) {
    if cfg!(target_os = "macos") {
        return (Some("/etc/ssl/cert.pem".into()), Vec::new());
    }
    let found = openssl_probe::probe();
    let folders = if found.cert_file.is_some() { Vec::new() } else { found.cert_dir };
    (found.cert_file, folders)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far smaller than aws-lc")]
pub(super) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn is_marked_as_a_ca(error: &rustls::Error) -> bool {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Roots {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        let chain = [certificate].into_iter().chain(intermediates).map(|der| der.clone().into_owned());
        let shown = Some(Shown { chain: chain.collect(), at: now });
        let mut last_trusted = self.last_trusted.lock().unwrap_or_else(PoisonError::into_inner);
        if *last_trusted != shown {
            let (roots, algorithms) = (&self.store, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, algorithms) {
                // `openssl req -x509` marks a server's own certificate as a CA, which rustls refuses. Like
                // OpenSSL, take it if that very certificate is trusted. Its dates were checked before this error.
                Err(error) if is_marked_as_a_ca(&error) && self.certificates.contains(certificate) => {}
                verdict => verdict?,
            }
            *last_trusted = shown;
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
    use std::time::Duration;

    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// As `openssl req -x509` makes one.
    fn self_signed(last_year: i32) -> Certificate {
        let mut params = CertificateParams::new(["store.test".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(last_year, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    fn accepts(trusted: &Certificate, shown: &Certificate, host: &str) -> bool {
        let (roots, name) = (Roots::of_bundle(trusted.pem().as_bytes()).unwrap(), host.try_into().unwrap());
        roots.verify_server_cert(shown.der(), &[], &name, &[], UnixTime::now()).is_ok()
    }

    #[test]
    fn a_self_signed_certificate_must_be_the_trusted_one_in_date_and_for_the_host() {
        let (good, expired) = (self_signed(2099), self_signed(2001));
        assert!(accepts(&good, &good, "store.test"));
        assert!(!accepts(&good, &good, "other.test"));
        assert!(!accepts(&good, &self_signed(2099), "store.test"));
        assert!(!accepts(&expired, &expired, "store.test"));
    }

    #[test]
    fn a_chain_that_was_just_trusted_vouches_for_no_other_host_time_or_chain() {
        let (good, stranger) = (self_signed(2099), self_signed(2099));
        let roots = Roots::of_bundle(good.pem().as_bytes()).unwrap();
        let accepts = |shown: &Certificate, host: &str, year: u64| {
            let at = UnixTime::since_unix_epoch(Duration::from_secs((year - 1970) * 365 * 86_400));
            roots.verify_server_cert(shown.der(), &[], &host.try_into().unwrap(), &[], at).is_ok()
        };
        for (shown, host, year) in
            [(&good, "other.test", 2030), (&good, "store.test", 2200), (&stranger, "store.test", 2030)]
        {
            assert!(accepts(&good, "store.test", 2030) && accepts(&good, "store.test", 2030));
            // Twice, since a refused chain must not be remembered as a trusted one.
            assert!(!accepts(shown, host, year) && !accepts(shown, host, year), "{host} in {year}");
        }
    }
}

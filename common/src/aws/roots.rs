//! The certificates that a client trusts: a CA bundle's, or the system's.

use std::env::split_paths;
use std::path::PathBuf;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::env::variable;
use crate::input;

#[derive(Debug)]
pub(super) struct Roots {
    pub store: RootCertStore,
    pub certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().map(|der| CertificateDer::from(der.as_ref())));
        Self { store, certificates }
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
        let (file, folders) = (variable(&["SSL_CERT_FILE"]), variable(&["SSL_CERT_DIR"]));
        let (file, folders) = match (file, folders) {
            (None, None) => system_paths(),
            (file, folders) => (file.map(PathBuf::from), folders.iter().flat_map(split_paths).collect()),
        };
        let pem = file.and_then(|file| input::file::read(file).ok()).unwrap_or_default();
        let in_folder =
            |folder: &PathBuf| rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs;
        Self::new(
            CertificateDer::pem_slice_iter(&pem)
                .flatten()
                .chain(folders.iter().flat_map(in_folder))
                .collect(),
        )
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

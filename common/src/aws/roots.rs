//! The CA certificates that a client trusts. Reading them is much of what a run over HTTPS adds to
//! one over HTTP, so they are read once, and with a base64 decoder that need not run in constant time.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;

use super::env::variable;

/// Where Linux distributions gather all that they trust. The folders beside these hold the same
/// certificates again, file by file.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Every certificate in `pem`, all of which must be sound.
pub(super) fn of_bundle(pem: &[u8]) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(&as_text(pem)) {
        let certificate = certificate.ok_or("it is not valid PEM")?;
        roots.add(certificate).map_err(|error| format!("it holds a malformed certificate ({error})"))?;
    }
    if roots.is_empty() {
        return Err("it holds no PEM certificate".to_owned());
    }
    Ok(roots)
}

/// What the system trusts, or what `SSL_CERT_FILE` and `SSL_CERT_DIR` name in its place.
pub(super) fn of_system() -> RootCertStore {
    let bundle = match (variable(&["SSL_CERT_FILE"]), variable(&["SSL_CERT_DIR"])) {
        (Some(file), None) => std::fs::read(file).ok(),
        (None, None) if cfg!(target_os = "linux") => {
            SYSTEM_BUNDLES.iter().find_map(|path| std::fs::read(path).ok())
        }
        _ => None,
    };
    let mut roots = RootCertStore::empty();
    match bundle {
        Some(pem) => roots.add_parsable_certificates(certificates(&as_text(&pem)).flatten()),
        None => roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
    };
    roots
}

/// Comments may be in any encoding. The strict check is tried first, being much the faster.
fn as_text(pem: &[u8]) -> Cow<'_, str> {
    str::from_utf8(pem).map_or_else(|_| String::from_utf8_lossy(pem), Cow::Borrowed)
}

/// Each certificate block, or `None` for one that is cut short or is not base64.
fn certificates(pem: &str) -> impl Iterator<Item = Option<CertificateDer<'static>>> {
    // Splitting at one byte is several times faster than searching for a whole marker.
    let mut pieces = pem.split('-').filter(|piece| !piece.is_empty());
    std::iter::from_fn(move || {
        pieces.find(|piece| *piece == "BEGIN CERTIFICATE")?;
        let body = pieces.next().filter(|_| pieces.next() == Some("END CERTIFICATE"));
        let encoded: Option<String> = body.map(|body| body.split('\n').map(str::trim_ascii).collect());
        Some(encoded.and_then(|encoded| STANDARD.decode(encoded).ok()).map(Into::into))
    })
}

#[cfg(test)]
mod tests {
    use super::certificates;

    #[test]
    fn reads_certificate_blocks_and_passes_over_the_rest() {
        let pem = "# a-comment\n-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n\
                   -----BEGIN CERTIFICATE-----\r\n  AQ\r\nID\r\n-----END CERTIFICATE-----\r\n\
                   -----BEGIN CERTIFICATE-----\n!\n-----END CERTIFICATE-----\n-----BEGIN CERTIFICATE-----\nAQID\n";
        let read: Vec<_> = certificates(pem).map(|block| block.map(|der| der.to_vec())).collect();
        assert_eq!(read, [Some(vec![1, 2, 3]), None, None]);
    }
}

//! A private certificate authority and a loopback server certificate from it.

use std::error::Error;
use std::io;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::PrivateKeyDer;
use tokio_rustls::TlsAcceptor;

/// Returns the new authority's certificate as PEM, and an acceptor for 127.0.0.1 and localhost.
pub(crate) fn authority(name: &str) -> io::Result<(String, TlsAcceptor)> {
    generate(name).map_err(io::Error::other)
}

/// AWS's certificates are RSA, which ring cannot generate. P-256 is the nearest in the cost of
/// checking it; rcgen's default, P-384, costs a client some 3 ms for each connection.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn generate(name: &str) -> Result<(String, TlsAcceptor), Box<dyn Error + Send + Sync>> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    let issuer = CertifiedIssuer::self_signed(params, new_key()?)?;

    let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, "127.0.0.1");
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python's strict verification wants this.
    params.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    let certificate = params.signed_by(&key, &issuer)?;

    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
    let mut provider = rustls::crypto::ring::default_provider();
    // If it has P-384, rustls sends every client that leads with X25519 back for such a key.
    provider.kx_groups.retain(|group| group.name() == rustls::NamedGroup::X25519);
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.der().clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        )?;
    Ok((issuer.pem(), TlsAcceptor::from(Arc::new(config))))
}

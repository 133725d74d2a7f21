//! Private CAs, and certificates that must not be trusted.

use super::stand_ins::StandIn;
use super::*;

/// It has keys, and in `other.pem` a CA that did not sign the simulator's certificate.
fn with_two_cas() -> Machine {
    let machine = Machine::with_tls();
    machine.write("other.pem", Machine::with_tls().ca_pem().unwrap());
    machine.credentials(section("default", "KEY"));
    machine
}

#[test]
fn a_ca_is_chosen_by_argument_then_variable_then_profile() {
    let machine = with_two_cas();
    machine.config("[default]\nca_bundle = ca.pem\n");
    machine.signs_as("KEY", json!({}), &[]);
    machine.signs_as("OTHER", keys("OTHER"), &[]);
    machine.config("[default]\nca_bundle = other.pem\n");
    machine.signs_as("KEY", json!({}), &[("AWS_CA_BUNDLE", "ca.pem")]);
    machine.signs_as("KEY", json!({"aws_ca_bundle": "~/../ca.pem"}), &[("AWS_CA_BUNDLE", "other.pem")]);
}

#[test]
fn a_bundle_may_hold_several_certificates_and_comments() {
    let machine = with_two_cas();
    let other = std::fs::read_to_string(machine.path("other.pem")).unwrap();
    let bundle = format!("# Corporate roots\n{other}\nsubject=CN=Ours\n{}", machine.ca_pem().unwrap());
    machine.write("bundle.pem", bundle.replace('\n', "\r\n"));
    machine.signs_as("KEY", json!({"aws_ca_bundle": "bundle.pem"}), &[]);
}

#[test]
fn the_systems_roots_are_trusted_unless_a_bundle_replaces_them() {
    let machine = with_two_cas();
    machine.signs_as("KEY", json!({}), &[("SSL_CERT_FILE", "ca.pem")]);
    let replaced = json!({"aws_ca_bundle": "other.pem"});
    machine.fails("unreachable", "is not trusted", replaced, &[("SSL_CERT_FILE", "ca.pem")]);
}

#[test]
fn an_untrusted_certificate_is_refused_whatever_is_asked() {
    let machine = with_two_cas();
    let proxy = StandIn::proxy(machine.url(), None);
    let roots = ("SSL_CERT_FILE", "other.pem");
    machine.fails("unreachable", "is not trusted", json!({"validate_certs": false}), &[roots]);
    machine.fails("unreachable", "is not trusted", json!({}), &[roots, ("HTTPS_PROXY", &proxy.url)]);
    assert!(!proxy.heads().is_empty());
}

#[test]
fn a_bundle_that_cannot_be_used_is_named() {
    let machine = with_two_cas();
    let pem = machine.ca_pem().unwrap();
    let not_a_certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for text in ["", "hello", &pem[..pem.len() / 2], not_a_certificate] {
        machine.write("bad.pem", text);
        machine.fails(
            "invalid_input",
            "\"bad.pem\" cannot be used",
            json!({}),
            &[("AWS_CA_BUNDLE", "bad.pem")],
        );
    }
    machine.fails("invalid_input", "\"gone.pem\" cannot be used", json!({"aws_ca_bundle": "gone.pem"}), &[]);
}

#[test]
fn a_machine_without_roots_needs_them_only_for_https_without_a_bundle() {
    let none = [("SSL_CERT_FILE", "/dev/null"), ("SSL_CERT_DIR", "tmp")];
    Machine::new().signs_as("KEY", keys("KEY"), &none);
    let machine = with_two_cas();
    machine.signs_as("KEY", json!({"aws_ca_bundle": "ca.pem"}), &none);
    machine.fails(
        "unreachable",
        "is not trusted, since this system has no CA certificates",
        json!({}),
        &none,
    );
}

#[test]
fn requests_ca_bundle_is_the_last_choice() {
    let machine = with_two_cas();
    machine.signs_as("KEY", json!({}), &[("REQUESTS_CA_BUNDLE", "ca.pem")]);
    machine.config("[default]\nca_bundle = ca.pem\n");
    machine.signs_as("KEY", json!({}), &[("REQUESTS_CA_BUNDLE", "other.pem")]);
}

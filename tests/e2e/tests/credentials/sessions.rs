//! The sessions that `aws sso login` and `aws login` leave in their caches.

use std::os::unix::fs::PermissionsExt;

use super::stand_ins::StandIn;
use super::*;

/// The caches are named by hashes: the SHA-1 of `work`, that of `START_URL`, and the SHA-256 of `LOGIN`.
pub const SSO_CACHE: &str = ".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json";
pub const LEGACY_SSO_CACHE: &str = ".aws/sso/cache/98df91031e87f97bfc088c045be6442dc5d70b2a.json";
pub const LOGIN_CACHE: &str =
    ".aws/login/cache/286187707741fc2ccb93cf9e56dbd0ee0a16208feed5fbc8ae1baa86d44c283f.json";
pub const START_URL: &str = "https://sso.example/start";
pub const LOGIN: &str = "arn:aws:iam::123456789012:user/me";
pub const PAST: &str = "2001-01-01T00:00:00Z";
pub const FUTURE: &str = "2099-01-01T00:00:00Z";

pub fn sso_token(token: &str, expiry: &str) -> Value {
    json!({
        "startUrl": START_URL, "region": "eu-north-1", "accessToken": token, "expiresAt": expiry,
        "clientId": "client", "clientSecret": SECRET, "registrationExpiresAt": FUTURE, "refreshToken": "refresh-1",
    })
}

pub fn login_token(expiry: &str) -> Value {
    let keys = json!({
        "accessKeyId": "LOGIN", "secretAccessKey": SECRET, "sessionToken": "login-session",
        "accountId": "123456789012", "expiresAt": expiry,
    });
    json!({
        "accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "refresh-1", "clientId": "client",
        "dpopKey": proof_key(), "signInRegion": "eu-north-1",
    })
}

/// A P-256 key in the SEC 1 form that `aws login` saves. Its secret number is 1, so it is no secret.
fn proof_key() -> String {
    use base64::prelude::*;
    let der = [
        &[0x30, 0x31, 2, 1, 1, 4, 32][..],
        &[0; 31],
        &[1, 0xa0, 10, 6, 8, 0x2a, 0x86, 0x48, 0xce, 0x3d, 3, 1, 7],
    ];
    let encoded = BASE64_STANDARD.encode(der.concat());
    let label = "EC PRIVATE KEY";
    format!("-----BEGIN {label}-----\n{}\n{}\n-----END {label}-----\n", &encoded[..64], &encoded[64..])
}

/// Identity Center and the sign-in service. Each takes the refresh token `refresh-1` and no other.
fn portal() -> StandIn {
    StandIn::serving(|head, body| {
        let bearer = head.lines().find_map(|line| line.strip_prefix("x-amz-sso_bearer_token: "));
        let is_fresh = body.contains("\"refresh-1\"");
        let reply = match bearer {
            Some("revoked") => {
                return ("401 Unauthorized", json!({"__type": "UnauthorizedException"}).to_string());
            }
            Some(token) if head.contains("role_name=admin") && head.contains("account_id=123456789012") => {
                json!({"roleCredentials": {
                    "accessKeyId": token.to_uppercase(), "secretAccessKey": SECRET,
                    "sessionToken": "sso-session", "expiration": 4_070_908_800_000_i64,
                }})
            }
            None if is_fresh && head.starts_with("post /token ") => {
                json!({"accessToken": "renewed", "expiresIn": 3600, "refreshToken": "refresh-2"})
            }
            None if is_fresh && head.starts_with("post /v1/token ") && head.contains("\ndpop: ") => json!({
                "accessToken": {"accessKeyId": "RENEWED", "secretAccessKey": SECRET, "sessionToken": "login-session"},
                "tokenType": "aws_sigv4", "expiresIn": 900, "refreshToken": "refresh-2",
            }),
            _ => return ("400 Bad Request", json!({"__type": "InvalidGrantException"}).to_string()),
        };
        ("200 OK", reply.to_string())
    })
}

fn logged_in(portal: &StandIn, cache: &str, token: Value) -> Machine {
    let mut machine = Machine::new();
    for service in ["SSO", "SSO_OIDC", "SIGNIN"] {
        machine.set_env(&format!("AWS_ENDPOINT_URL_{service}"), &portal.url);
    }
    let (role, portal) = (
        "sso_account_id = 123456789012\nsso_role_name = Admin",
        format!("sso_start_url = {START_URL}\nsso_region = eu-north-1"),
    );
    machine.config(format!(
        "[profile sso]\nsso_session = work\n{role}\n[sso-session work]\n{portal}\n\
         [profile legacy]\n{portal}\n{role}\n[profile login]\nlogin_session = {LOGIN}\n"
    ));
    machine.write(format!("home/{cache}"), token.to_string());
    machine
}

fn cached(machine: &Machine, cache: &str) -> Value {
    let path = machine.home().join(cache);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn a_cached_sso_token_is_exchanged_for_the_role() {
    for (profile, cache) in [("sso", SSO_CACHE), ("legacy", LEGACY_SSO_CACHE)] {
        for expiry in [FUTURE, "2099-01-01T00:00:00+00:00", "2099-01-01T00:00:00UTC"] {
            let portal = portal();
            logged_in(&portal, cache, sso_token("cached", expiry)).signs_as(
                "CACHED",
                json!({"profile": profile}),
                &[],
            );
            assert_eq!(portal.heads().len(), MODULES.len());
        }
    }
}

#[test]
fn an_expired_sso_token_is_refreshed_once_and_saved_for_the_cli() {
    let portal = portal();
    let machine = logged_in(&portal, SSO_CACHE, merged(sso_token("old", PAST), json!({"novel": 1})));
    machine.signs_as("RENEWED", json!({"profile": "sso"}), &[]);
    assert_eq!(portal.heads().iter().filter(|head| head.starts_with("POST /token")).count(), 1);
    let saved = cached(&machine, SSO_CACHE);
    let expected = json!({"refreshToken": "refresh-2", "novel": 1});
    assert_eq!(saved, merged(sso_token("renewed", saved["expiresAt"].as_str().unwrap()), expected));
}

#[test]
fn an_sso_session_that_is_over_says_to_log_in() {
    let expired = |extra| merged(sso_token("old", PAST), extra);
    for (profile, cache, token) in [
        ("legacy", LEGACY_SSO_CACHE, expired(json!({}))),
        ("sso", SSO_CACHE, expired(json!({"refreshToken": "spent"}))),
        ("sso", SSO_CACHE, expired(json!({"registrationExpiresAt": PAST}))),
        ("sso", SSO_CACHE, sso_token("revoked", FUTURE)),
        ("sso", SSO_CACHE, json!(SECRET)),
        ("sso", LEGACY_SSO_CACHE, sso_token("another", FUTURE)),
    ] {
        let said = format!("`aws sso login --profile \"{profile}\"`");
        logged_in(&portal(), cache, token).fails("credentials", &said, json!({"profile": profile}), &[]);
    }
}

#[test]
fn a_login_session_is_used_without_a_request() {
    let portal = portal();
    for expiry in [FUTURE, "2099-01-01T00:00:00+00:00"] {
        logged_in(&portal, LOGIN_CACHE, login_token(expiry)).signs_as(
            "LOGIN",
            json!({"profile": "login"}),
            &[],
        );
    }
    assert_eq!(portal.heads(), [""; 0]);
}

#[test]
fn an_expired_login_session_is_refreshed_once_and_saved_for_the_cli() {
    let portal = portal();
    let machine = logged_in(&portal, LOGIN_CACHE, login_token(PAST));
    machine.signs_as("RENEWED", json!({"profile": "login"}), &[("AWS_USE_FIPS_ENDPOINT", "true")]);
    assert_eq!(portal.heads().len(), 1);
    let saved = cached(&machine, LOGIN_CACHE);
    assert_eq!([&saved["refreshToken"], &saved["signInRegion"]], ["refresh-2", "eu-north-1"]);
}

#[test]
fn a_login_session_that_is_over_says_to_log_in() {
    let token = merged(login_token(PAST), json!({"refreshToken": "spent"}));
    let said = "`aws login --profile \"login\"`";
    logged_in(&portal(), LOGIN_CACHE, token).fails("credentials", said, json!({"profile": "login"}), &[]);
}

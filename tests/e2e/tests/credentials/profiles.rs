//! Keys, profiles and roles: which one wins, and that a fault never leads to another identity.

use converge_e2e::Fault;

use super::stand_ins::{CONTAINER_URL, StandIn};
use super::*;

const ENV_KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "VARIABLE"), ("AWS_SECRET_ACCESS_KEY", SECRET)];

fn with_profiles() -> Machine {
    let machine = Machine::new();
    machine
        .credentials([section("default", "DEFAULT"), section("dev", "DEV"), section("ops", "OPS")].concat());
    machine
}

#[test]
fn a_profile_is_chosen_by_alias_then_argument_then_variable() {
    let machine = with_profiles();
    machine.signs_as("DEFAULT", json!({}), &[]);
    machine.signs_as("OPS", json!({}), &[("AWS_DEFAULT_PROFILE", "ops")]);
    machine.signs_as("DEV", json!({}), &[("AWS_PROFILE", "dev"), ("AWS_DEFAULT_PROFILE", "ops")]);
    machine.signs_as("OPS", json!({"profile": "ops"}), &[("AWS_PROFILE", "missing")]);
    machine.signs_as("DEV", json!({"profile": "ops", "aws_profile": "dev"}), &[]);
}

#[test]
fn keys_are_chosen_by_alias_then_argument_then_variable() {
    let machine = with_profiles();
    let older = [("AWS_ACCESS_KEY", "OLDER"), ("AWS_SECRET_KEY", SECRET)];
    machine.signs_as("OLDER", json!({}), &older);
    machine.signs_as("VARIABLE", json!({}), &[older, ENV_KEYS].concat());
    machine.signs_as("PASTED", keys(" PASTED\r\n"), &ENV_KEYS);
    machine.signs_as("ALIAS", merged(keys("ARGUMENT"), json!({"aws_access_key_id": "ALIAS"})), &ENV_KEYS);
    machine.fails("credentials", "without its `secret_key`", json!({"access_key": "OTHER"}), &ENV_KEYS);
    machine.fails("credentials", "a character that no AWS key has", keys("TWO\nLINES"), &[]);
}

#[test]
fn a_session_token_goes_with_its_own_keys_only() {
    let machine = Machine::new();
    let sent = |extra, name| {
        let endpoint = StandIn::answering("403 Forbidden", String::new());
        let variables = [ENV_KEYS[0], ENV_KEYS[1], (name, "from-the-variable")];
        machine.each(merged(extra, json!({"endpoint_url": endpoint.url})), &variables);
        let token = |head: &String| {
            head.lines().find_map(|line| line.strip_prefix("x-amz-security-token: ")).unwrap_or("").to_owned()
        };
        Vec::from_iter(endpoint.heads().iter().map(token).collect::<BTreeSet<_>>())
    };
    assert_eq!(sent(json!({}), "AWS_SESSION_TOKEN"), ["from-the-variable"]);
    assert_eq!(sent(json!({}), "AWS_SECURITY_TOKEN"), ["from-the-variable"]);
    assert_eq!(sent(json!({"security_token": "given"}), "AWS_SESSION_TOKEN"), ["given"]);
    assert_eq!(sent(keys("OTHER"), "AWS_SESSION_TOKEN"), [""]);
}

#[test]
fn a_profile_beside_keys_is_refused_until_one_is_blanked() {
    let machine = with_profiles();
    let both = [ENV_KEYS[0], ENV_KEYS[1], ("AWS_PROFILE", "dev")];
    machine.fails("invalid_input", "both the profile", json!({}), &both);
    machine.fails("invalid_input", "both the profile", json!({"profile": "dev"}), &ENV_KEYS);
    machine.fails("invalid_input", "both the profile", keys("ARGUMENT"), &both[2..]);
    machine.signs_as("VARIABLE", json!({"profile": ""}), &both);
    machine.signs_as("DEV", json!({"access_key": "", "secret_key": null}), &both);
}

#[test]
fn the_region_is_chosen_by_argument_then_variable_then_profile() {
    let machine = with_profiles();
    machine.config("[default]\r\nregion = ca-central-1\r\n\r\n[profile dev]\r\nregion=eu-west-3 # Paris\r\n");
    let cases = [
        (json!({}), ["", ""], "ca-central-1"),
        (json!({"profile": "dev"}), ["", ""], "eu-west-3"),
        (json!({"profile": "dev"}), ["", "us-west-1"], "us-west-1"),
        (json!({}), ["us-west-2", "us-west-1"], "us-west-2"),
        (json!({"region": "eu-west-1"}), ["us-west-2", ""], "eu-west-1"),
    ];
    for (extra, [first, second], region) in cases {
        for outcome in machine.each(extra, &[("AWS_REGION", first), ("AWS_DEFAULT_REGION", second)]) {
            assert_eq!(outcome.success().calls[0].region, region);
        }
    }
}

#[test]
fn the_files_may_be_elsewhere() {
    let machine = with_profiles();
    machine.write("home/keys", section("dev", "MOVED"));
    machine.write("config", section("profile ci", "CONFIGURED"));
    let moved = [("AWS_SHARED_CREDENTIALS_FILE", "~/keys"), ("AWS_CONFIG_FILE", "config")];
    machine.signs_as("MOVED", json!({"profile": "dev"}), &moved);
    machine.signs_as("CONFIGURED", json!({"profile": "ci"}), &moved);
}

#[test]
fn a_faulty_profile_never_leads_to_another_identity() {
    let (mut machine, container) = (with_profiles(), StandIn::container());
    machine.set_env(CONTAINER_URL, &container.url);
    machine.fails("credentials", "the nearest is \"dev\"", json!({"profile": "devv"}), &[]);
    machine.fails("credentials", "\"opz\" does not exist", json!({}), &[("AWS_PROFILE", "opz")]);
    let faults = [
        (format!("role_arn = {ROLE}\nsource_profile = devv"), "source profile devv"),
        (format!("role_arn = {ROLE}\nsource_profile = bare\n[profile bare]\nregion = eu-west-1"), "bare"),
        (format!("role_arn = {ROLE}\nsource_profile = b\n[profile b]\nrole_arn = {ROLE}\nsource_profile = a"), "loop"),
        (format!("role_arn = {ROLE}\nsourceprofile = dev"), "source_profile"),
        (format!("role_arn = {ROLE}\ncredential_source = Nowhere"), "Nowhere"),
        (format!("role_arn = {ROLE}\ncredential_source = Environment"), "for the profile a"),
        (format!("aws_secret_access_key = {SECRET}"), "aws_access_key_id"),
        ("aws_access_key_id =\naws_secret_access_key =".to_owned(), "is empty"),
        ("sso_session = gone\nsso_account_id = 123456789012\nsso_role_name = Admin".to_owned(), "gone"),
        (format!("role_arn = {ROLE}\nsource_profile = a"), "loop"),
        (format!("role_arn = {ROLE}\nsource_profile = dev\nmfa_serial = 1"), "aws configure export-credentials"),
        ("source_profile = dev".to_owned(), "without role_arn"),
        ("credential_source = EcsContainer".to_owned(), "without role_arn"),
        ("sso_session = work".to_owned(), "without sso_account_id"),
        ("login_session = nobody".to_owned(), "aws login"),
        // Nobody has logged in.
        ("sso_start_url = http://127.0.0.1/\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = A".to_owned(), "sso"),
    ];
    for (settings, said) in faults {
        machine.config(format!("[profile a]\n{settings}\n"));
        machine.fails("credentials", said, json!({"profile": "a"}), &[]);
    }
    assert_eq!(container.heads(), [""; 0]);

    // One that holds no credentials at all is no fault.
    machine.config("[profile a]\nregion = eu-west-1\n");
    assert_eq!(signers(&machine.task(MODULES[0], json!({"profile": "a"})).run().success()), ["CONTAINER0"]);
}

#[test]
fn a_broken_file_never_leads_to_another_identity() {
    let (mut machine, container) = (Machine::new(), StandIn::container());
    machine.set_env(CONTAINER_URL, &container.url);
    let good = section("default", "DEFAULT");
    let broken: [(Vec<u8>, &str); 4] = [
        (format!("[default\n{good}").into(), "line 1"),
        (format!("{good}{SECRET}\n").into(), "line 4"),
        ([b"# caf\xe9\n", good.as_bytes()].concat(), "UTF-8"),
        (format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-8"),
    ];
    for (text, said) in broken {
        machine.credentials(text);
        machine.fails("credentials", said, json!({}), &[]);
        machine.signs_as("ARGUMENT", keys("ARGUMENT"), &[]);
    }
    assert_eq!(container.heads(), [""; 0]);
}

#[test]
fn roles_are_assumed_in_a_chain_and_once() {
    let machine = with_profiles();
    machine.config(format!(
        "[profile hub]\nrole_arn = {ROLE}-hub\nsource_profile = dev\n\
         [profile prod]\nrole_arn = {ROLE}\nsource_profile = hub\nexternal_id = a&b=c\nrole_session_name = ci\n"
    ));
    // A bucket's creation is many requests, several at a time.
    let args = json!({"profile": "prod", "state": "present"});
    let outcome = machine.task("s3_state_bucket", args).run().assert_changed();
    let [first, second] = &machine.calls_to("AssumeRole")[..] else { panic!("{outcome}") };
    assert_eq!(
        (first.access_key.as_deref(), &first.params["RoleArn"]),
        (Some("DEV"), &json!(format!("{ROLE}-hub")))
    );
    assert_eq!(
        (&second.params["ExternalId"], &second.params["RoleSessionName"]),
        (&json!("a&b=c"), &json!("ci"))
    );
    let [signer] = &signers(&outcome)[..] else { panic!("{outcome}") };
    assert!(signer.starts_with("ASIA") && Some(signer) != second.access_key.as_ref(), "{outcome}");
}

#[test]
fn assuming_a_role_outlasts_passing_faults_and_reports_a_refusal() {
    let machine = with_profiles();
    machine.config(format!("[profile prod]\nrole_arn = {ROLE}\nsource_profile = dev\n"));
    machine.inject(Fault::ServerError.on("AssumeRole").times(3));
    let outcome = machine.task("eks_cluster", json!({"profile": "prod"})).run().success();
    assert!(signers(&outcome)[0].starts_with("ASIA"), "{outcome}");

    machine.hide_role(ROLE, usize::MAX);
    machine.fails(
        "credentials",
        "not authorized to perform: sts:AssumeRole",
        json!({"profile": "prod"}),
        &[],
    );
}

//! Rivals that add their own statement, rule, tag or state file to a bucket.

use converge_e2e::{Value, World, json};

use crate::sweep::rival::Rival;
use crate::sweep::scenarios::Scenario;
use crate::sweep::scenarios::bucket::{LIVE_STATE, MODULE, NAME};

const RULE: &str = "<Rule><ID>rival</ID><Filter><Prefix>tmp/</Prefix></Filter><Status>Enabled</Status>\
    <Expiration><Days>3</Days></Expiration></Rule>";

pub fn rivals(scenario: &Scenario) -> Vec<Rival> {
    if scenario.module != MODULE {
        return Vec::new();
    }
    let (bucket, args) = (format!("bucket/{NAME}"), &scenario.args);
    if scenario.removes() {
        // A listing goes by key, so one of these is behind the page that is being read and one is ahead.
        let names = [
            ("adds a state that sorts first", "0-prod/state"),
            ("adds a state that sorts last", "z.tfstate"),
        ];
        return names.map(|(name, key)| state_file(name, key, args["discard_state"] == true)).into();
    }
    let in_setting = |rival: Rival, setting: &'static str| {
        let name = bucket.clone();
        rival.loses(move |scene| {
            let is_there = scene.end.get(&name)[setting].to_string().contains("\"rival\"");
            (!is_there).then(|| format!("the {setting} lacks its part"))
        })
    };
    let statement = Rival::new("adds its statement", &["GetBucketPolicy"], add_statement).narrow();
    let rule = Rival::new("adds its rule", &["GetBucketLifecycleConfiguration"], add_rule).narrow();
    let tag =
        Rival::new("adds its tag", &["GetBucketTagging"], add_tag).narrow().undone_by(&["PutBucketTagging"]);
    let mut all = vec![in_setting(statement.undone_by(&["PutBucketPolicy"]), "policy")];
    if !args["noncurrent_version_days"].is_null() {
        all.push(in_setting(rule.undone_by(&["PutBucketLifecycleConfiguration"]), "lifecycle"));
    }
    if !args["tags"].is_null() {
        all.push(if args["purge_tags"] != true { in_setting(tag, "tags") } else { tag.contesting(true) });
    }
    all
}

fn state_file(name: &'static str, key: &'static str, is_named: bool) -> Rival {
    let act = move |world: &World| {
        let exists = world.bucket(NAME).is_some();
        if exists {
            world.put_object(NAME, key, LIVE_STATE);
            // This moves the listing on past the state, if that is behind it.
            world.put_object(NAME, "zz-notes", "no state");
        }
        exists
    };
    // A version is deleted by its id, so no gap excuses the loss of one: nothing is named that shows it.
    let rival = Rival::new(name, &[], act);
    if is_named {
        return rival;
    }
    rival.may_cause(&["refused"]).loses(move |scene| {
        let versions = scene.end.get(&format!("bucket/{NAME}"))["versions"].as_array();
        let is_there = versions.into_iter().flatten().any(|version| version["key"] == key);
        (!is_there).then(|| format!("the live state {key} was deleted"))
    })
}

/// A setting's document, or `empty` if the bucket has none.
fn read(world: &World, setting: &str, empty: &str) -> String {
    let reply = world.try_s3("GET", &format!("/{NAME}?{setting}"), &[], "");
    reply.map_or(empty.into(), |reply| String::from_utf8_lossy(&reply.body).into_owned())
}

fn write(world: &World, setting: &str, document: String) -> bool {
    world.bucket(NAME).is_some() && world.s3("PUT", &format!("/{NAME}?{setting}"), document).status < 300
}

fn add_statement(world: &World) -> bool {
    let text = read(world, "policy", r#"{"Version": "2012-10-17", "Statement": []}"#);
    let mut policy: Value = serde_json::from_str(&text).unwrap();
    policy["Statement"].as_array_mut().unwrap().push(json!({
        "Sid": "rival", "Effect": "Deny", "Principal": "*", "Action": "s3:DeleteObjectVersion",
        "Resource": format!("arn:aws:s3:::{NAME}/rival/*"),
    }));
    write(world, "policy", policy.to_string())
}

fn add_rule(world: &World) -> bool {
    let (empty, end) = ("<LifecycleConfiguration></LifecycleConfiguration>", "</LifecycleConfiguration>");
    write(world, "lifecycle", read(world, "lifecycle", empty).replace(end, &format!("{RULE}{end}")))
}

fn add_tag(world: &World) -> bool {
    let tagging = read(world, "tagging", "<Tagging><TagSet></TagSet></Tagging>");
    write(
        world,
        "tagging",
        tagging.replace("</TagSet>", "<Tag><Key>rival</Key><Value>1</Value></Tag></TagSet>"),
    )
}

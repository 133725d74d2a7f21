//! A second opinion on the wire formats of SQS and EventBridge, from moto. boto3 reads back what was stored.

use converge_e2e::programs;

use super::*;

/// moto knows neither access entries nor associations, so EKS and IAM stay with the simulator.
const SERVICES: [&str; 2] = ["AWS_ENDPOINT_URL_SQS", "AWS_ENDPOINT_URL_EVENTBRIDGE"];
const INSPECT: &str = "
import boto3, json
sqs, events = boto3.client('sqs'), boto3.client('events')
urls, rules = sqs.list_queues().get('QueueUrls', []), events.list_rules()['Rules']
print(json.dumps({
    'queues': [sqs.get_queue_attributes(QueueUrl=url, AttributeNames=['All'])['Attributes'] for url in urls],
    'tags': [sqs.list_queue_tags(QueueUrl=url)['Tags'] for url in urls]
        + [{tag['Key']: tag['Value'] for tag in events.list_tags_for_resource(ResourceARN=rule['Arn'])['Tags']} for rule in rules],
    'targets': {rule['Name']: events.list_targets_by_rule(Rule=rule['Name'])['Targets'][0]['Arn'] for rule in rules},
}))
";

#[test]
fn the_queue_and_the_rules_against_moto() {
    let (Some(python), Some(moto)) = (programs::python_with_boto(), programs::moto()) else { return };
    let mut world = prod();
    SERVICES.into_iter().for_each(|name| world.set_env(name, moto.url()));
    world.set_env("AWS_DEFAULT_REGION", REGION);
    let stored = || -> Value {
        let output = world.command(&python).args(["-c", INSPECT]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    // A short limit turns an emulator that ignores a write into a prompt failure.
    let converges = |args: Value| world.converges(MODULE, merged(args, json!({"wait_timeout": 20})));
    converges(task(json!({"tags": {"old": "1"}})));
    converges(task(json!({"tags": {"new": "a b"}, "purge_tags": true})));

    let made = stored();
    let queue = &made["queues"][0];
    assert_eq!(queue["MessageRetentionPeriod"], "300");
    assert!(queue["Policy"].as_str().unwrap().contains("ConvergeKarpenterRules"), "{made}");
    assert_eq!(made["tags"], json!(vec![json!({OWNER: PROD, "new": "a b"}); 6]));
    assert_eq!(RULES.map(|name| &made["targets"][name]), [&queue["QueueArn"]; 5]);

    converges(absent());
    assert_eq!(stored(), json!({"queues": [], "tags": [], "targets": {}}));
}

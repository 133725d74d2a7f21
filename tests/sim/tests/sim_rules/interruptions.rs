//! SQS's queues, EventBridge's rules, and what else of IAM Karpenter needs.

use converge_sim::Service::{Events, Sqs};
use serde_json::json;

use crate::{assert_refused, sim};

#[test]
fn a_queue_is_created_again_only_with_equal_attributes() {
    let sim = sim();
    let create = |name: &str, seconds: &str| {
        sim.try_json(
            Sqs,
            "CreateQueue",
            json!({"QueueName": name, "Attributes": {"MessageRetentionPeriod": seconds}}),
        )
    };
    let made = create("q", "300").unwrap();
    assert_eq!(create("q", "300").unwrap(), made);
    assert_refused(create("q", "600"), "QueueAlreadyExists", "different value");
    assert_refused(create("r", "59"), "InvalidAttributeValue", "MessageRetentionPeriod");
    assert_refused(create(&"q".repeat(81), "300"), "InvalidParameterValue", "1 to 80");
    let elsewhere = sim.in_region("eu-west-1").try_json(Sqs, "GetQueueUrl", json!({"QueueName": "q"}));
    assert_refused(elsewhere, "AWS.SimpleQueueService.NonExistentQueue", "does not exist");
}

#[test]
fn a_rule_is_replaced_whole_but_for_its_tags_and_goes_only_without_targets() {
    let sim = sim();
    let put = |pattern: &str, tag: &str| {
        sim.try_json(
            Events,
            "PutRule",
            json!({"Name": "r", "EventPattern": pattern, "Tags": [{"Key": tag, "Value": ""}]}),
        )
    };
    assert_refused(put(r#"{"source": "a"}"#, "a"), "InvalidEventPatternException", "not valid");
    let arn = put(r#"{"source": ["a"]}"#, "first").unwrap()["RuleArn"].clone();
    put(r#"{"source": ["b"]}"#, "second").unwrap();
    assert_eq!(
        sim.json(Events, "ListTagsForResource", json!({"ResourceARN": arn}))["Tags"],
        json!([{"Key": "first", "Value": ""}])
    );

    sim.json(Events, "PutTargets", json!({"Rule": "r", "Targets": [{"Id": "t", "Arn": arn}]}));
    let delete = || sim.try_json(Events, "DeleteRule", json!({"Name": "r"}));
    assert_refused(delete(), "ValidationException", "has targets");
    sim.json(Events, "RemoveTargets", json!({"Rule": "r", "Ids": ["t"]}));
    assert!(delete().is_ok() && delete().is_ok());
}

#[test]
fn a_profile_holds_one_role_and_goes_only_when_empty() {
    let sim = sim();
    let spot = || sim.try_iam("CreateServiceLinkedRole", &[("AWSServiceName", "spot.amazonaws.com")]);
    spot().unwrap();
    assert_refused(spot(), "InvalidInput", "has been taken");

    let allow =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    sim.create_role("r", &json!({"Version": "2012-10-17", "Statement": [allow]}));
    let (profile, both) = ([("InstanceProfileName", "p")], [("InstanceProfileName", "p"), ("RoleName", "r")]);
    sim.iam("CreateInstanceProfile", &profile);
    sim.iam("AddRoleToInstanceProfile", &both);
    assert_refused(sim.try_iam("AddRoleToInstanceProfile", &both), "LimitExceeded", "InstanceSessions");
    assert_refused(sim.try_iam("DeleteInstanceProfile", &profile), "DeleteConflict", "remove roles");
    sim.iam("RemoveRoleFromInstanceProfile", &both);
    sim.iam("DeleteInstanceProfile", &profile);
    assert_refused(sim.try_iam("GetInstanceProfile", &profile), "NoSuchEntity", "cannot be found");
}

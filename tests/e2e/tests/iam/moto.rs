//! A second opinion on IAM's wire format, from moto. boto3 makes the cluster and reads back what was stored.

use converge_e2e::network::*;
use converge_e2e::programs;

use super::*;

const SEED: &str = "
import boto3, sys
boto3.client('eks').create_cluster(name='prod', roleArn=sys.argv[1], resourcesVpcConfig={'subnetIds': []})
boto3.client('iam').get_policy(PolicyArn=sys.argv[2])
";
const INSPECT: &str = "
import boto3, json, sys
iam = boto3.client('iam')
print(json.dumps({
    'role': iam.get_role(RoleName='app')['Role'],
    'inline': iam.get_role_policy(RoleName='app', PolicyName='new')['PolicyDocument'],
    'provider': iam.get_open_id_connect_provider(OpenIDConnectProviderArn=sys.argv[1]),
}, default=str))
";

#[test]
fn both_modules_against_moto() {
    let (Some(python), Some(moto)) = (programs::python_with_boto(), programs::moto_with_aws_policies())
    else {
        return;
    };
    let mut world = World::new();
    world.set_env("AWS_ENDPOINT_URL", moto.url());
    world.set_env("AWS_DEFAULT_REGION", REGION);
    let boto = |script: &str, args: &[&str]| {
        let output = world.command(&python).args(["-c", script]).args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    // A short limit turns an emulator that ignores a write into a prompt failure.
    let converges = |module, args: &Value| {
        world.converges(module, merged(args, json!({"wait_timeout": 20, "purge_tags": true})))
    };
    boto(SEED, &[CLUSTER_ROLE, S3_READER]);

    converges(PROVIDER, &json!({"cluster_name": "prod", "tags": {"old": "1"}}));
    let provider = converges(PROVIDER, &json!({"cluster_name": "prod", "tags": {"new": "a b"}}));
    let first = json!({
        "path": "/eks/", "managed_policies": [S3_READER], "inline_policies": {"old": allowing("s3:GetObject")},
        "tags": {"old": "1"}, "max_session_duration": 7200,
    });
    converges(ROLE, &merged(irsa("prod", &["api"]), first));
    let policy = document(&[
        json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::b/a+b c&d"}),
    ]);
    let second = json!({
        "managed_policies": ["AmazonEBSCSIDriverPolicy"], "inline_policies": {"new": policy}, "purge_policies": true,
        "tags": {"new": "a b"}, "description": "a & b", "permissions_boundary": S3_READER,
    });
    let second = merged(irsa("prod", &["job-*"]), second);
    let edited = converges(ROLE, &second);
    assert_eq!(edited.operations().len(), 9, "{edited}");

    let stored: Value = serde_json::from_slice(&boto(INSPECT, &[provider["arn"].as_str().unwrap()])).unwrap();
    assert_eq!(stored["role"]["AssumeRolePolicyDocument"], edited["assume_role_policy_document"]);
    assert_eq!(
        (&stored["role"]["Arn"], &stored["role"]["MaxSessionDuration"]),
        (&edited["arn"], &json!(7200))
    );
    assert_eq!(stored["role"]["Tags"], json!([{"Key": "new", "Value": "a b"}]));
    assert_eq!(stored["inline"], policy);
    assert_eq!(stored["provider"]["ClientIDList"], json!(["sts.amazonaws.com"]));

    // moto checks each policy's grammar, and has the paths of AWS's own.
    let presets = converges(ROLE, &merged(&second, json!({"presets": super::presets::ALL})));
    assert_eq!(presets["inline_policies"].as_object().unwrap().len(), 6, "{presets}");

    converges(ROLE, &absent(second));
    converges(PROVIDER, &absent(json!({"cluster_name": "prod"})));
    for purpose in ["cluster", "auto_mode_cluster", "node", "auto_mode_node", "fargate"] {
        let args = role(purpose, json!({"cluster_name": "prod", "wait_timeout": 20}));
        world.run(ROLE, &args).assert_changed();
        world.run(ROLE, absent(args)).assert_changed();
    }
}

//! `docs/reference/iam.md`, from the policies that the modules print.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use super::schema::{Module, texts};

const ASKED: &str = "AskedByAws";

const INTRODUCTION: &str = "\
Each module prints the policy that it needs:

```sh
eks_nodegroup --iam-policy         # for every argument
eks_nodegroup --iam-policy read    # for check mode
```

The tables list the same statements, so that you can drop those that your tasks never use and narrow the resources.
The policies are tested against [the simulator](../internals/simulator.md), which enforces them by action and resource, and not
against AWS. `sts:GetCallerIdentity`, which some guards call, needs no permission.

- **read** statements are all that check mode needs. A denied lookup is skipped, with a warning, only if AWS's own
  refusal would then cost nothing. Any other denial fails the run before the write that the lookup guards.
- **asked by AWS** marks what the module never calls, but AWS checks of the caller of a write. These come from AWS's
  documentation and are upper bounds.
- A Fargate run watches the profile that is ahead of it in line, and `absent` also reads `NAME-stand-in`. So allow
  reading all of a cluster's profiles and node groups, even where writes are narrowed by name.
- With `s3:TagResource`, a new bucket gets its tags at creation rather than just after it.
- Those who use a state bucket as a backend need `s3:ListBucket` on it and `s3:GetObject`, `s3:PutObject` and
  `s3:DeleteObject` on its objects; with a KMS key also `kms:Encrypt`, `kms:Decrypt` and `kms:GenerateDataKey`.
- `eks_kubeconfig token` needs no permission, but for `sts:AssumeRole` with `--role-arn`. What kubectl may do is
  decided by the principal's access entry.
";

const MERGED: &str = "\
It needs the statements of the modules that it runs as parts, and a few reads of its own. `--iam-policy` prints them
merged, which fits a role's inline policy. `--iam-policy read` also fits a managed one.
";

pub fn page(modules: &[Module], notice: &str) -> Result<String> {
    let mut page = format!("<!-- {notice} -->\n\n# IAM permissions\n\n{INTRODUCTION}");
    for module in modules {
        if statements(&module.policy).iter().any(|statement| statement["Sid"] == "Merged1") {
            write!(page, "\n## {}\n\n{MERGED}", module.name)?;
            continue;
        }
        write!(
            page,
            "\n## {}\n\n| Statement | Use | Actions | Resources |\n|---|---|---|---|\n",
            module.name
        )?;
        for statement in statements(&module.policy) {
            let sid = statement["Sid"].as_str().unwrap_or_default();
            let (purpose, usage) = match sid.strip_prefix(ASKED) {
                Some(purpose) => (purpose, "asked by AWS"),
                None if statements(&module.read_policy).contains(statement) => (sid, "read"),
                None => (sid, "write"),
            };
            let [actions, resources] = ["Action", "Resource"].map(|member| code_list(&statement[member]));
            writeln!(page, "| {} | {usage} | {actions} | {resources} |", words(purpose))?;
        }
    }
    Ok(page)
}

fn statements(policy: &Value) -> &[Value] {
    policy["Statement"].as_array().map_or(&[], Vec::as_slice)
}

fn code_list(items: &Value) -> String {
    texts(items).iter().map(|item| format!("`{item}`")).collect::<Vec<_>>().join(", ")
}

/// `ReadTheCluster` as `read the cluster`.
fn words(camel_case: &str) -> String {
    let spaced = |letter: char| letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase());
    camel_case.chars().flat_map(spaced).collect::<String>().trim_start().to_owned()
}

//! The limit on a document as a whole, which keeps a run within 64 MiB.
//!
//! A run holds each part's arguments, plan and result until it ends. The figures are bytes of memory,
//! rounded up from real runs that create or change every item.

use converge_common::tags::Wanted;
use converge_common::{Error, MOST_RUN_AT_ONCE, Result};
use serde_json::{Value, json};

use crate::document::{Item, List};
use crate::params::Params;

const KIB: usize = 1 << 10;
const MOST: usize = 40 << 20;
const PER_VALUE: usize = 1200;
const PER_BYTE_OF_TEXT: usize = 14;

/// Refuses a document at the item with which it becomes too heavy. In a run that `changes_mode`, the
/// cluster's part has every access entry too.
pub fn check(params: &Params, items: &[Item], tags: &Wanted, changes_mode: bool) -> Result<()> {
    let (tags, subnets) = (of_value(&json!(tags.tags)), of_value(&json!(params.subnets)));
    let admins: usize = items.iter().filter(|it| may_be_admin(it)).map(|it| 100 + it.id.len()).sum();
    let (mut total, mut heaviest) = (0, Vec::new());
    for item in items {
        let tags = tags + of_value(item.get("tags"));
        // A group has a template too, and an add-on or a service account a role.
        let supplied = match item.list {
            List::Nodegroups => 64 * KIB + 2 * tags + subnets,
            List::FargateProfiles => 48 * KIB + tags + subnets,
            List::Addons => 64 * KIB + 2 * tags + of_configuration(item),
            List::ServiceAccounts => 46 * KIB + 2 * tags + of_presets(item),
            // It waits for each admin's entry, by name.
            List::AccessEntries if !may_be_admin(item) => 16 * KIB + tags + admins,
            _ => 16 * KIB + tags,
        };
        let given = item.given.iter().filter(|(name, _)| *name != "tags");
        let copies = if changes_mode && item.list == List::AccessEntries { 2 } else { 1 };
        let weight = copies * (supplied + given.map(|(_, value)| of_value(value)).sum::<usize>());
        total += weight;
        heaviest.insert(heaviest.partition_point(|other| *other > weight), weight);
        // A part weighs double while it runs.
        heaviest.truncate(MOST_RUN_AT_ONCE);
        if total + heaviest.iter().sum::<usize>() > MOST {
            let cause = format!(
                "from {} on, the document is too large for one run; give some items to their own modules and \
                 name them in `unmanaged`, or shorten `tags`, which every item gets",
                item.at
            );
            return Err(Error::invalid(cause).at(&item.at));
        }
    }
    Ok(())
}

/// The values inside text count too, since a policy may be given as text.
fn of_value(value: &Value) -> usize {
    if value.is_null() {
        return 0;
    }
    let text = value.to_string();
    PER_VALUE * (1 + text.matches([',', '[', '{']).count()) + PER_BYTE_OF_TEXT * text.len()
}

/// YAML has values without commas, and its aliases multiply them.
fn of_configuration(addon: &Item) -> usize {
    let read = |text: &str| eks_addon::Configuration::from(text.to_owned()).meaning;
    addon.text("configuration").map_or(0, |text| of_value(&read(text)))
}

fn of_presets(account: &Item) -> usize {
    let zones = of_value(account.get("hosted_zones"));
    let of_policy =
        |preset: &Value| zones + if preset == "load_balancer_controller" { 120 * KIB } else { 40 * KIB };
    account.get("presets").as_array().into_iter().flatten().map(of_policy).sum()
}

fn may_be_admin(item: &Item) -> bool {
    item.list == List::AccessEntries && item.get("policies").to_string().contains("ClusterAdmin")
}

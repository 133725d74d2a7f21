//! IAM's limits on one role. They are checked before the first write, since IAM would refuse only partway.

use converge_common::aws::Xml;

/// This one cannot be raised.
pub const MOST_INLINE_CHARACTERS: usize = 10_240;

/// The quotas that an account can have raised. `None` is one that IAM does not tell, and so decides itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quotas {
    pub attached: Option<usize>,
    pub trust_characters: Option<usize>,
}

/// The defaults. The account's quotas are read only for a role that would pass one of these.
pub const USUAL_ATTACHED: usize = 10;
pub const USUAL_TRUST_CHARACTERS: usize = 2048;

impl Quotas {
    /// From the reply to GetAccountSummary.
    pub fn read(summary: &Xml) -> Self {
        let quota = |key| {
            let mut entries = summary.items("SummaryMap");
            entries.find(|entry| entry.text("key") == Some(key))?.text("value")?.parse().ok()
        };
        Self {
            attached: quota("AttachedPoliciesPerRoleQuota"),
            trust_characters: quota("AssumeRolePolicySizeQuota"),
        }
    }
}

/// IAM takes only Latin-1 in a document, so any other character is sent as JSON's escape for it.
pub fn in_latin1(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte) => char::from(byte).to_string(),
        Err(_) => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}

/// The length of a document as it is sent. IAM does not count white space.
pub fn size(json: &str) -> usize {
    in_latin1(json).chars().filter(|letter| !letter.is_whitespace()).count()
}

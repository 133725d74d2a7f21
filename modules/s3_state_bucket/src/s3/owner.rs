//! The account that the bucket must belong to: the one that the task names, or else the caller's.

use converge_common::{Error, Kind, Result, Retry};
use tokio::sync::OnceCell;

use super::client::S3;

pub struct Owner {
    pub is_named: bool,
    /// `None` inside means that the store has no STS to ask.
    account: OnceCell<Option<String>>,
}

impl Owner {
    pub fn new(named: Option<String>) -> Self {
        Self { is_named: named.is_some(), account: OnceCell::new_with(named.map(Some)) }
    }

    pub fn is_settled(&self) -> bool {
        self.account.initialized()
    }

    /// The account, if there is one and [`S3::find_owner`] has found it.
    pub fn account(&self) -> Option<String> {
        self.account.get().cloned().flatten()
    }
}

impl S3 {
    /// Settles the expected owner, which every later request carries.
    pub async fn find_owner(&self) -> Result<Option<String>> {
        self.owner.account.get_or_try_init(|| self.default_owner()).await.cloned()
    }

    async fn default_owner(&self) -> Result<Option<String>> {
        if self.has_keys_of_its_own()? {
            return Ok(None);
        }
        // `endpoint_url` sends the call to the store itself. Stores without STS turn it away in many
        // words, some as badly signed. Keys that really are bad fail at the first call to S3.
        let asks_the_store = self.endpoint.is_some() && self.aws.custom_endpoint("STS")? == self.endpoint;
        let has_no_such_call = |error: &Error| {
            error.is_unimplemented()
                || (error.retry == Retry::Never && matches!(error.kind, Kind::Aws | Kind::Credentials))
        };
        match self.aws.caller().await {
            // S3's header takes only AWS's form of an account.
            Ok(caller) => {
                Ok(Some(caller.account)
                    .filter(|id| id.len() == 12 && id.bytes().all(|it| it.is_ascii_digit())))
            }
            Err(error) if asks_the_store && has_no_such_call(&error) => Ok(None),
            Err(error) => Err(error.with_hint(
                "STS tells which account must own the bucket, unless `expected_bucket_owner` does",
            )),
        }
    }

    /// The account that the credentials belong to, to compare with an owner that the task names.
    pub async fn caller_account(&self) -> Result<String> {
        if self.has_keys_of_its_own()? {
            return Err(Error::refused(
                "`expected_bucket_owner` cannot be checked before it is created, since another store's keys \
                 are not for AWS's STS; set AWS_ENDPOINT_URL_STS, or leave that argument out",
            ));
        }
        let hint = |error: Error| error.with_hint("`expected_bucket_owner` cannot be checked without it");
        Ok(self.aws.caller().await.map_err(hint)?.account)
    }

    /// Whether the task is known to name another account than the caller's.
    pub(super) async fn is_another_accounts(&self) -> bool {
        self.owner.is_named
            && self.caller_account().await.is_ok_and(|caller| Some(caller) != self.owner.account())
    }

    /// Whether S3's calls go to another store while STS's would go to AWS, which must not see its keys.
    fn has_keys_of_its_own(&self) -> Result<bool> {
        Ok(self.endpoint.as_deref().is_some_and(|url| !is_aws(url))
            && self.aws.custom_endpoint("STS")?.is_none())
    }
}

/// Whether the URL is one of AWS's own, such as a VPC endpoint's.
fn is_aws(url: &str) -> bool {
    let host = url.split('/').nth(2).and_then(|authority| authority.split(':').next()).unwrap_or_default();
    [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"].iter().any(|domain| host.ends_with(domain))
}

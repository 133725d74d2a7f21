//! The bearer token, which is signed anew before EKS would turn it down.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use converge_common::{Error, Result};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use http::HeaderValue;

/// EKS takes a token for 15 minutes.
const LIFE: Duration = Duration::from_secs(600);

pub(crate) struct Token {
    sign: Box<dyn Fn() -> LocalBoxFuture<'static, Result<String>>>,
    /// With the time of day at which it was signed. A steady clock stands still while a laptop sleeps.
    kept: RefCell<Option<(HeaderValue, SystemTime)>>,
}

impl Token {
    pub fn new<F: Future<Output = Result<String>> + 'static>(sign: impl Fn() -> F + 'static) -> Self {
        Self { sign: Box::new(move || sign().boxed_local()), kept: RefCell::default() }
    }

    /// The `Authorization` header for a request that is sent `now`.
    pub async fn header(&self, now: SystemTime) -> Result<HeaderValue> {
        let is_fresh = |signed: SystemTime| now.duration_since(signed).is_ok_and(|age| age < LIFE);
        let kept = self.kept.borrow().clone();
        if let Some((header, _)) = kept.filter(|(_, signed)| is_fresh(*signed)) {
            return Ok(header);
        }
        let header = HeaderValue::try_from(format!("Bearer {}", (self.sign)().await?));
        let mut header = header.map_err(|_| Error::internal("the token does not fit in a header"))?;
        header.set_sensitive(true);
        self.kept.replace(Some((header.clone(), now)));
        Ok(header)
    }

    pub fn forget(&self) {
        self.kept.take();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::future::ready;

    use super::*;

    #[test]
    fn a_token_serves_for_ten_minutes_or_until_the_clock_is_set_back() {
        let signed = Cell::new(0);
        let token = Token::new(move || ready(Ok(signed.replace(signed.get() + 1).to_string())));
        for (second, number) in [(0, 0), (599, 0), (600, 1), (1199, 1), (1200, 2), (1100, 3)] {
            let header = token.header(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
            assert_eq!(header.now_or_never().unwrap().unwrap(), format!("Bearer {number}"));
        }
    }
}

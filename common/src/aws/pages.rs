//! A guard for paged lists, so that a server whose tokens go round in a circle cannot hold a run.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use crate::{Error, Kind, Result};

/// At S3's 1,000 keys a page, this is a billion keys. The tokens' hashes then take about 20 MB.
const MOST_PAGES: usize = 1_000_000;

/// The tokens that one listing has seen.
#[derive(Debug)]
pub struct Pages {
    operation: String,
    hasher: RandomState,
    seen: HashSet<u64>,
}

impl Pages {
    /// `operation` is AWS's name for the call.
    pub fn new(operation: &str) -> Self {
        Self { operation: operation.to_owned(), hasher: RandomState::new(), seen: HashSet::new() }
    }

    /// Takes the token that a page ended with. Returns the token to send for the next page, or
    /// `None` at the end of the list.
    pub fn next(&mut self, token: Option<String>) -> Result<Option<String>> {
        let Some(token) = token.filter(|token| !token.is_empty()) else { return Ok(None) };
        let fault = if !self.seen.insert(self.hasher.hash_one(&token)) {
            "gave the same paging token twice, so its list would never end".to_owned()
        } else if self.seen.len() >= MOST_PAGES {
            format!("gave more than {MOST_PAGES} pages")
        } else {
            return Ok(Some(token));
        };
        Err(Error::new(Kind::Aws, format!("{} {fault}", self.operation)).with_operation(&self.operation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_ends_at_a_missing_or_empty_token() {
        let mut pages = Pages::new("ListThings");
        assert_eq!(pages.next(Some("A".into())).unwrap().as_deref(), Some("A"));
        assert_eq!(pages.next(Some(String::new())).unwrap(), None);
        assert_eq!(pages.next(None).unwrap(), None);
    }

    #[test]
    fn a_token_that_comes_round_again_is_an_error() {
        let mut pages = Pages::new("ListThings");
        let [a, b, again] = ["A", "B", "A"].map(|token| pages.next(Some(token.into())));
        assert!(a.is_ok() && b.is_ok());
        assert!(again.unwrap_err().cause.starts_with("ListThings gave the same paging token twice"));
    }

    #[test]
    fn ever_new_tokens_are_an_error_in_the_end() {
        let mut pages = Pages::new("ListThings");
        let failed = (1..=MOST_PAGES).find(|page| pages.next(Some(page.to_string())).is_err());
        assert_eq!(failed, Some(MOST_PAGES));
    }
}

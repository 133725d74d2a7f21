//! What a planner knows, and how it asks for what it does not know yet.

use crate::{Error, Kind, Result};

/// The answer to a lookup that only some plans need.
///
/// A lookup that fails in any way but a denied permission has no value here: it fails the run. So a
/// guard cannot mistake "not read" or "could not read" for "nothing there".
#[derive(Clone, Debug, Default)]
pub enum Fact<T> {
    #[default]
    NotRead,
    Known(T),
    Denied(Error),
}

/// Why a planner has no plan.
#[derive(Debug)]
pub enum Stop<N> {
    /// It needs a fact that was not read. The engine reads it and asks again.
    Needs(N),
    /// The wanted state cannot be reached.
    Fails(Error),
}

impl<N> From<Error> for Stop<N> {
    fn from(error: Error) -> Self {
        Self::Fails(error)
    }
}

impl<N> Stop<N> {
    /// Wraps the need, for a reconciler whose own enum holds a shared one.
    pub fn map<M>(self, wrap: impl FnOnce(N) -> M) -> Stop<M> {
        match self {
            Self::Needs(need) => Stop::Needs(wrap(need)),
            Self::Fails(error) => Stop::Fails(error),
        }
    }

    /// Puts `context` in front of a failure's words.
    pub fn within(self, context: &str) -> Self {
        match self {
            Self::Fails(error) => Self::Fails(error.within(context)),
            needs => needs,
        }
    }
}

impl<T> Fact<T> {
    pub fn from_lookup(lookup: Result<T>) -> Result<Self> {
        match lookup {
            Ok(value) => Ok(Self::Known(value)),
            Err(error) if error.kind == Kind::AccessDenied => Ok(Self::Denied(error)),
            Err(error) => Err(error),
        }
    }

    /// For a lookup that some regions and stores lack. Where there is no such call, there are none of
    /// the things that it would list.
    pub fn from_optional_lookup(lookup: Result<T>) -> Result<Self>
    where
        T: Default,
    {
        match lookup {
            Err(error) if error.is_unimplemented() => Ok(Self::Known(T::default())),
            lookup => Self::from_lookup(lookup),
        }
    }

    /// The value, if it happens to have been read. It is for reports; a guard uses [`Fact::require`].
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            Self::NotRead | Self::Denied(_) => None,
        }
    }

    /// A fact that the plan cannot do without. A denial fails the run.
    pub fn require<N>(&self, need: N) -> Result<&T, Stop<N>> {
        match self {
            Self::NotRead => Err(Stop::Needs(need)),
            Self::Known(value) => Ok(value),
            Self::Denied(error) => Err(error.clone().into()),
        }
    }

    /// A fact that only predicts a refusal that AWS would make itself, at no cost. If it was denied, the
    /// plan goes on without, and a warning names the `check` and the permission in `service` (`ec2`,
    /// `eks`). Ahead of a delete, a roll or a step that cannot be undone, use [`Fact::require`].
    pub fn if_permitted<N>(
        &self,
        need: N,
        service: &str,
        check: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<&T>, Stop<N>> {
        let Self::Denied(error) = self else { return self.require(need).map(Some) };
        let operation = error.operation.as_deref().unwrap_or("*");
        warnings.push(format!("the check of {check} was skipped, since {service}:{operation} is denied"));
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_denied_permission_becomes_a_fact() {
        for kind in [Kind::Credentials, Kind::Unreachable, Kind::Aws, Kind::InvalidInput, Kind::NotFound] {
            assert!(Fact::<()>::from_lookup(Err(Error::new(kind, "no"))).is_err(), "{kind:?}");
        }
        let mut denial = Error::new(Kind::AccessDenied, "no");
        denial.operation = Some("DescribeSubnets".to_owned());
        let (fact, mut warnings) = (Fact::<()>::from_lookup(Err(denial)).unwrap(), Vec::new());
        assert!(matches!(fact.require(()), Err(Stop::Fails(error)) if error.kind == Kind::AccessDenied));
        assert!(matches!(fact.if_permitted((), "ec2", "subnets", &mut warnings), Ok(None)));
        assert_eq!(warnings, ["the check of subnets was skipped, since ec2:DescribeSubnets is denied"]);
    }

    #[test]
    fn a_fact_that_was_not_read_is_asked_for_and_never_skipped() {
        let stop = Fact::<()>::NotRead.if_permitted(7, "ec2", "subnets", &mut Vec::new());
        assert!(matches!(stop, Err(Stop::Needs(7))));
    }
}

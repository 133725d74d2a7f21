//! What Kubernetes answered, or why it could not be asked. The second is never read as "nothing there".

use converge_common::{Error, Kind, Result, Retry, Stop};

pub(crate) const UNREACHABLE: &str = "KubernetesUnreachable";
pub(crate) const UNAUTHORIZED: &str = "KubernetesUnauthorized";
pub(crate) const FORBIDDEN: &str = "KubernetesForbidden";

/// Whether Kubernetes gave no usable answer, does not know the caller, or denied the call.
pub fn cannot_be_asked(error: &Error) -> bool {
    [UNREACHABLE, UNAUTHORIZED, FORBIDDEN].iter().any(|code| error.is(code))
}

/// A [`converge_common::Fact`] that comes from Kubernetes.
#[derive(Clone, Debug, Default)]
pub enum Asked<T> {
    #[default]
    NotYet,
    Answered(T),
    CannotAsk(Error),
}

impl<T> Asked<T> {
    pub fn from_lookup(lookup: Result<T>) -> Result<Self> {
        match lookup {
            Ok(value) => Ok(Self::Answered(value)),
            Err(error) if cannot_be_asked(&error) => Ok(Self::CannotAsk(error)),
            Err(error) => Err(error),
        }
    }

    /// The answer, if there happens to be one. It is for reports; a guard uses [`Asked::require`].
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Answered(value) => Some(value),
            Self::NotYet | Self::CannotAsk(_) => None,
        }
    }

    /// An answer without which the run is refused. `purpose` completes "Kubernetes must be asked ...".
    pub fn require<N>(&self, need: N, purpose: &str) -> Result<&T, Stop<N>> {
        match self {
            Self::NotYet => Err(Stop::Needs(need)),
            Self::Answered(value) => Ok(value),
            Self::CannotAsk(error) => {
                let context = format!(
                    "Kubernetes must be asked {purpose}, and cannot be (`use_kubernetes: false` goes on without)"
                );
                Err(error.clone().within(&context).with_kind(Kind::Refused).with_retry(Retry::Never).into())
            }
        }
    }

    /// An answer that the plan can do without. Then a warning says what was `skipped`, as a clause.
    pub fn or_warn<N>(
        &self,
        need: N,
        skipped: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Option<&T>, Stop<N>> {
        match self {
            Self::NotYet => Err(Stop::Needs(need)),
            Self::Answered(value) => Ok(Some(value)),
            Self::CannotAsk(error) => {
                warnings.push(format!("{skipped}, since Kubernetes cannot be asked: {error}"));
                Ok(None)
            }
        }
    }
}

//! Access entries and their policies, for `eks_access_entry` and for `eks_cluster`'s `access_entries`.

mod apply;
mod costs;
mod entry;
mod guard;
mod observe;
mod plan;
mod review;
mod spec;
mod standing;
mod write;

pub use entry::{
    ADMIN_POLICY, Access, AccessEntry, Availability, Found, Need, Policies, STANDARD, generated_username,
    is_admin, is_service_linked, path, policy_name,
};
pub use guard::same_identity;
pub use plan::{Changes, plan};
pub use review::{Review, no_entry};
pub use spec::{EntryParams, EntrySpec};
pub use standing::Standing;
pub use write::{AccessWrite, Edit, EditKey};

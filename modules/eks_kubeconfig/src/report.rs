//! The context's fields in the result.

use converge_common::{Fields, Reconciled, State, fields};
use serde_json::json;

use crate::document::List;
use crate::params::{Returns, Spec};
use crate::plan;
use crate::reconciler::ContextReconciler;
use crate::write::Edit;

pub fn report(spec: &Spec, end: &Reconciled<ContextReconciler>, is_check: bool) -> Fields {
    let have = &*end.observed;
    // After a removal the files no longer tell which context it was, nor which of them held it.
    let written = end.memory.accepted().find(|record| record.write.edit().is_some());
    let before = written.map_or(have, |record| &record.planned_from);
    let edit = plan::edit(spec, before).ok().flatten();
    let config = match &edit {
        Some(edit) if written.is_none() => edit.applied_to(&have.files.config),
        _ => have.files.config.clone(),
    };
    let cluster = before.lookup.known().and_then(|lookup| lookup.cluster.as_ref());
    let arn = edit.as_ref().map(Edit::arn).or(cluster.map(|cluster| cluster.arn.as_str()));
    let context = spec.context.as_deref().or(arn);
    let user = context.filter(|_| spec.state == State::Present).and_then(|it| config.target(it, List::Users));
    fields::of(json!(Returns {
        name: spec.name.clone(),
        arn: arn.map(str::to_owned),
        endpoint: cluster.and_then(|cluster| cluster.endpoint.clone()),
        path: before.files.home(context.unwrap_or_default()).path.to_string_lossy().into_owned(),
        context: context.map(str::to_owned),
        user: user.map(str::to_owned),
        command: have.command.as_ref().map(|command| command.path.clone()),
        current_context: config.current_context().map(str::to_owned),
        // A real run has passed its final checks by now.
        access_ready: (spec.wait_for_access && !is_check).then_some(true),
    }))
}

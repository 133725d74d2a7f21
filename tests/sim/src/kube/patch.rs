//! The two patch formats that need no schema.

use serde_json::{Value, json};

use super::{items, text};

/// A JSON merge patch (RFC 7386).
pub(super) fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (name, change) in changes {
        if !change.is_null() {
            merge(&mut target[name], change);
        } else if let Some(members) = target.as_object_mut() {
            members.shift_remove(name);
        }
    }
}

/// A JSON patch (RFC 6902), without `move` and `copy`. None if a step fails.
pub(super) fn apply(mut target: Value, steps: &Value) -> Option<Value> {
    for step in items(steps) {
        let (path, value) = (text(&step["path"]), step["value"].clone());
        let (parent, last) = path.rsplit_once('/')?;
        let last = last.replace("~1", "/").replace("~0", "~");
        let index = |length: usize| if last == "-" { Some(length) } else { last.parse::<usize>().ok() };
        match text(&step["op"]) {
            "test" if *target.pointer(path).unwrap_or(&Value::Null) == value => {}
            "replace" => *target.pointer_mut(path)? = value,
            "add" => match target.pointer_mut(parent)? {
                Value::Array(list) => {
                    let index = index(list.len()).filter(|index| *index <= list.len())?;
                    list.insert(index, value);
                }
                other => drop(other.as_object_mut()?.insert(last, value)),
            },
            "remove" => match target.pointer_mut(parent)? {
                Value::Array(list) => {
                    let index = index(list.len()).filter(|index| *index < list.len())?;
                    list.remove(index);
                }
                other => drop(other.as_object_mut()?.shift_remove(&last)?),
            },
            _ => return None,
        }
    }
    Some(target)
}

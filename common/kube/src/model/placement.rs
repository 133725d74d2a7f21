//! Whether the scheduler would let a pod onto a node, room aside.

use serde::Deserialize;

use super::selector::Term;
use super::{Labels, Node, Taint};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

/// What a pod asks of its node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub selector: Labels,
    pub affinity: Vec<Term>,
    pub tolerations: Vec<Toleration>,
}

impl Placement {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|it| {
            (it.effect.is_empty() || it.effect == taint.effect)
                && (it.key.is_empty() || it.key == taint.key)
                && (it.operator == "Exists" || it.value == taint.value)
        })
    }

    /// Whether the scheduler may put it on a cordoned node.
    pub fn ignores_cordons(&self) -> bool {
        self.tolerates(&Taint::cordon())
    }

    pub fn allows(&self, node: &Node) -> bool {
        self.unmet_label(node).is_none() && node.meets(&self.affinity) && self.untolerated(node).is_none()
    }

    /// Why [`Placement::allows`] says no, in words.
    pub fn objection(&self, node: &Node) -> Option<String> {
        if let Some((key, value)) = self.unmet_label(node) {
            return Some(format!("it selects {key}={value}"));
        }
        if !node.meets(&self.affinity) {
            return Some(format!("its node affinity asks for {}", Term::describe(&self.affinity)));
        }
        self.untolerated(node).map(|taint| format!("it does not tolerate the taint {}", taint.key))
    }

    fn unmet_label(&self, node: &Node) -> Option<(&String, &String)> {
        self.selector.iter().find(|(key, value)| !node.may_have(key, |has| has == Some(value.as_str())))
    }

    fn untolerated<'a>(&self, node: &'a Node) -> Option<&'a Taint> {
        node.taints.iter().find(|taint| taint.repels() && !self.tolerates(taint))
    }
}

impl Term {
    pub fn describe(terms: &[Self]) -> String {
        let term = |term: &Self| {
            let all = term.match_expressions.iter().chain(&term.match_fields);
            let words = all.map(|it| format!("{} {} ({})", it.key, it.operator, it.values.join(", ")));
            words.collect::<Vec<_>>().join(" and ")
        };
        terms.iter().map(term).collect::<Vec<_>>().join(" or ")
    }
}

//! IAM policies, compared by what they mean.
//!
//! AWS rewrites a policy that it stores: a list of one becomes a single value, lists change order,
//! booleans become text and an account id becomes its root's ARN. Policies stay untyped JSON here,
//! so that a member which we do not know is still compared and still written back.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::{Error, Kind, Result};

/// Whether two policy documents, or two statements, say the same. A `Sid` counts; see
/// [`same_effect`] for statements whose names may differ.
pub fn equivalent(a: &Value, b: &Value) -> bool {
    match (a.get("Statement"), b.get("Statement")) {
        (None, None) => same_effect(a, b) && sid(a) == sid(b),
        _ => normal_document(a) == normal_document(b),
    }
}

/// Whether two statements say the same, whatever their `Sid`s.
pub fn same_effect(a: &Value, b: &Value) -> bool {
    normal_statement(a) == normal_statement(b)
}

/// A statement's `Sid`. An empty one is none.
pub fn sid(statement: &Value) -> Option<&str> {
    statement["Sid"].as_str().filter(|sid| !sid.is_empty())
}

/// The items of a member that may be one value or a list. Null has none.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// The same as text, which is how IAM takes a boolean or a number.
pub fn texts(value: &Value) -> BTreeSet<String> {
    items(value).iter().map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned)).collect()
}

/// The statements of a document that deny something.
pub fn denials(document: &Value) -> impl Iterator<Item = &Value> {
    items(&document["Statement"]).iter().filter(|statement| statement["Effect"] == "Deny")
}

/// Whether a statement's `Action` covers `action`, by name or by a pattern, in any letter case.
pub fn covers_action(statement: &Value, action: &str) -> bool {
    let action = action.to_lowercase();
    texts(&statement["Action"]).iter().any(|pattern| matches(&pattern.to_lowercase(), &action))
}

/// The principals of one kind, such as `AWS`, `Service` or `Federated`, that a statement names.
/// A bare `*` is one of kind `AWS`, and an account's root is given as the account's id.
pub fn principals(statement: &Value, kind: &str) -> BTreeSet<String> {
    normal_principals(&statement["Principal"]).remove(kind).unwrap_or_default()
}

/// One test in a statement's `Condition`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition {
    pub operator: String,
    /// In lower case, since IAM ignores the case of a key.
    pub key: String,
    /// In lower case where the operator ignores case.
    pub values: BTreeSet<String>,
}

/// All the tests that a request must pass for the statement to apply.
pub fn conditions(statement: &Value) -> BTreeSet<Condition> {
    let mut all = BTreeSet::new();
    for (operator, tests) in members(&statement["Condition"]) {
        let plain = operator.rsplit(':').next().unwrap_or(operator).trim_end_matches("IfExists");
        let ignores_case = matches!(plain, "Bool" | "Null") || plain.ends_with("IgnoreCase");
        for (key, values) in members(tests) {
            let values = if ignores_case { lower_case(texts(values)) } else { texts(values) };
            all.insert(Condition { operator: operator.to_owned(), key: key.to_lowercase(), values });
        }
    }
    all
}

/// Whether `text` fits a pattern in which `*` stands for any run of characters and `?` for one.
pub fn matches(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(text)
}

/// A stored policy, opened so that its statements can be edited and all else written back.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub statements: Vec<Value>,
    members: Map<String, Value>,
    /// Parsing lost something: a member that is there twice, or the spelling of a number.
    lossy: bool,
}

impl Default for Document {
    fn default() -> Self {
        let members = Map::from_iter([("Version".to_owned(), "2012-10-17".into())]);
        Self { statements: Vec::new(), members, lossy: false }
    }
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let unreadable = |why: &str| {
            Error::new(Kind::Aws, format!("its policy cannot be read, so it is left alone: {why}"))
        };
        let mut members: Map<String, Value> =
            serde_json::from_str(text).map_err(|error| unreadable(&error.to_string()))?;
        let lossy = skeleton(text) != skeleton(&Value::Object(members.clone()).to_string());
        let statements = match members.get_mut("Statement").map(Value::take) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(statements)) => statements,
            Some(only @ Value::Object(_)) => vec![only],
            Some(_) => return Err(unreadable("`Statement` is neither a list nor an object")),
        };
        Ok(Self { statements, members, lossy })
    }

    /// The text to store. It is `refused` if that would change what somebody else wrote.
    pub fn render(&self) -> Result<String> {
        if self.lossy {
            return Err(Error::refused(
                "its policy has a member twice, or a number that would not be written back as it is; \
                 remove the duplicate, or put the number in quotes",
            ));
        }
        let mut members = self.members.clone();
        members.insert("Statement".to_owned(), self.statements.clone().into());
        Ok(Value::Object(members).to_string())
    }
}

/// JSON without its white space and the content of its strings, which have several spellings.
fn skeleton(json: &str) -> String {
    let (mut skeleton, mut in_string, mut letters) = (String::new(), false, json.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '"' => in_string = !in_string,
            '\\' => drop(letters.next()),
            _ if in_string || letter.is_whitespace() => {}
            _ => skeleton.push(letter),
        }
    }
    skeleton
}

/// A statement without its `Sid`, in a form in which equal meanings are equal.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Statement {
    principals: BTreeMap<String, Principals>,
    conditions: BTreeSet<Condition>,
    others: BTreeMap<String, BTreeSet<String>>,
}

type Principals = BTreeMap<String, BTreeSet<String>>;

fn normal_statement(statement: &Value) -> Statement {
    let mut normal = Statement { conditions: conditions(statement), ..Statement::default() };
    for (name, value) in members(statement) {
        match name {
            "Sid" | "Condition" => {}
            "Principal" | "NotPrincipal" => {
                normal.principals.insert(name.to_owned(), normal_principals(value));
            }
            "Action" | "NotAction" => drop(normal.others.insert(name.to_owned(), lower_case(texts(value)))),
            _ => drop(normal.others.insert(name.to_owned(), texts(value))),
        }
    }
    normal
}

fn normal_document(document: &Value) -> impl PartialEq {
    let statements = items(&document["Statement"]).iter().map(|it| (sid(it), normal_statement(it)));
    let mut rest: BTreeMap<&str, BTreeSet<String>> = members(document)
        .filter(|(name, value)| *name != "Statement" && !(*name == "Id" && *value == ""))
        .map(|(name, value)| (name, texts(value)))
        .collect();
    // This is the version that IAM assumes, and fills in.
    rest.entry("Version").or_insert_with(|| ["2008-10-17".to_owned()].into());
    (statements.collect::<BTreeSet<_>>(), rest)
}

fn normal_principals(principal: &Value) -> Principals {
    let account_or_same = |name: String| match name.split(':').collect::<Vec<_>>()[..] {
        ["arn", _, "iam", "", account, "root"] => account.to_owned(),
        _ => name,
    };
    let of_kind = |(kind, names): (&str, &Value)| {
        let kind = if kind.is_empty() { "AWS" } else { kind };
        (kind.to_owned(), texts(names).into_iter().map(account_or_same).collect())
    };
    members(principal).map(of_kind).collect()
}

/// An object's members. Any other value but null counts as one member with an empty name, so that
/// a malformed part still takes part in a comparison.
fn members(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let named = value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    named.chain((!value.is_object() && !value.is_null()).then_some(("", value)))
}

fn lower_case(texts: BTreeSet<String>) -> BTreeSet<String> {
    texts.iter().map(|text| text.to_lowercase()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_statement_are_equivalent() {
        for (a, b) in [
            (json!({"Action": "s3:GetObject"}), json!({"Action": ["S3:getobject"]})),
            (json!({"Resource": ["a", "b", "a"]}), json!({"Resource": ["b", "a"]})),
            (json!({"Principal": "*"}), json!({"Principal": {"AWS": ["*"]}})),
            (
                json!({"Principal": {"AWS": "123456789012"}}),
                json!({"Principal": {"AWS": "arn:aws-cn:iam::123456789012:root"}}),
            ),
            (json!({"Sid": "", "Condition": {}}), json!({})),
            (
                json!({"Condition": {"Bool": {"aws:A": false}}}),
                json!({"Condition": {"Bool": {"AWS:a": ["False"]}}}),
            ),
            (
                json!({"Condition": {"NumericEquals": {"k": 1}}}),
                json!({"Condition": {"NumericEquals": {"k": "1"}}}),
            ),
        ] {
            assert!(equivalent(&a, &b), "{a} {b}");
            let other = json!({"Effect": "Deny"});
            assert!(
                equivalent(&json!({"Statement": [a, other]}), &json!({"Statement": [other, b]})),
                "{a} {b}"
            );
            assert!(equivalent(
                &json!({"Statement": a}),
                &json!({"Version": "2008-10-17", "Statement": [b]})
            ));
        }
    }

    #[test]
    fn any_difference_in_meaning_counts() {
        let equals = |value| json!({"Condition": {"StringEquals": {"k": value}}});
        for (a, b) in [
            (json!({"Resource": "a"}), json!({"Resource": "A"})),
            (json!({"Action": "a"}), json!({"NotAction": "a"})),
            (json!({"Principal": "*"}), json!({"NotPrincipal": "*"})),
            (json!({"Principal": "*"}), json!({"Principal": {"Service": "*"}})),
            (equals("a"), equals("A")),
            (equals("a"), json!({"Condition": {"StringLike": {"k": "a"}}})),
            (json!({"Condition": "odd"}), json!({})),
            (json!({"Unknown": 1}), json!({})),
            (json!({"Sid": "a"}), json!({"Sid": "b"})),
            (json!({"Statement": [], "Version": "2012-10-17"}), json!({"Statement": []})),
        ] {
            assert!(!equivalent(&a, &b), "{a} {b}");
            assert!(!equivalent(&json!({"Statement": a}), &json!({"Statement": b})), "{a} {b}");
        }
        assert!(same_effect(&json!({"Sid": "a"}), &json!({"Sid": "b"})));
    }

    #[test]
    fn patterns_match_as_in_iam() {
        for (pattern, text, fits) in [
            ("*", "", true),
            ("a*c", "abcbc", true),
            ("a?c", "aéc", true),
            ("a?", "a", false),
            ("a*b", "abc", false),
        ] {
            assert_eq!(matches(pattern, text), fits, "{pattern} {text}");
        }
        assert!(covers_action(&json!({"Action": ["STS:Assume*"]}), "sts:AssumeRole"));
    }

    #[test]
    fn a_document_is_written_back_whole_or_refused() {
        let text = r#"{ "Id": "a\/\"b", "Statement": {"New": [1, true]}, "Later": {} }"#;
        let expected = r#"{"Id":"a/\"b","Statement":[{"New":[1,true]}],"Later":{}}"#;
        assert_eq!(Document::parse(text).unwrap().render().unwrap(), expected);
        for lossy in [r#"{"Statement": {"k": "a", "k": "b"}}"#, r#"{"Statement": {"k": 1.10}}"#] {
            assert_eq!(Document::parse(lossy).unwrap().render().unwrap_err().kind, Kind::Refused);
        }
    }
}

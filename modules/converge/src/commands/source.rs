//! A document with the file that it came from, so that an error can name its place.

use converge_common::command::{self, Ending};
use converge_common::{Error, Fields, Module, Result, input};
use eks_platform::EksPlatform;
use serde_json::{Value, json};

use super::flags::Options;
use crate::document::Document;

pub(super) struct Source {
    file: String,
    document: Document,
}

impl Source {
    /// Reads the command's file. The flags win over what the document says of the region and the identity.
    pub fn read(options: &Options) -> Result<Self> {
        let file = options.name().filter(|file| file != "-").unwrap_or_else(|| "<stdin>".to_owned());
        let bytes = command::read_input(options.operand.clone())?;
        let text = input::text(&bytes).map_err(|error| Error::invalid(format!("{file}: {error}")))?;
        let schema = input::schema::<<EksPlatform as Module>::Params>(EksPlatform::SIGNATURE);
        let mut document = Document::parse(&text, &schema)
            .map_err(|fault| Error::invalid(format!("{file}:{}: {}", fault.line, fault.cause)))?;
        for (name, value) in options.connection() {
            let aliases = schema["properties"][&name]["x-aliases"].as_array().into_iter().flatten();
            for alias in aliases.filter_map(Value::as_str) {
                document.arguments.shift_remove(alias);
            }
            document.arguments.insert(name, value);
        }
        Ok(Self { file, document })
    }

    pub fn arguments(&self, destroys: bool) -> Fields {
        let mut arguments = self.document.arguments.clone();
        arguments.extend(destroys.then(|| ("state".to_owned(), "absent".into())));
        arguments
    }

    /// Each reason for which a run has failed, with its place in front.
    pub fn problems(&self, ending: &Ending) -> Vec<String> {
        let placed = |reason: Error| match self.document.line_of(&reason) {
            Some(line) => format!("{}:{line}: {reason}", self.file),
            None => reason.to_string(),
        };
        self.reasons(ending).into_iter().map(placed).collect()
    }

    /// The module's result, with the place of each reason under `problems`.
    pub fn json(&self, ending: Ending) -> Value {
        let problem = |reason: Error| {
            let message = converge_common::text::printable(&reason.to_string());
            json!({"file": self.file, "line": self.document.line_of(&reason), "message": message})
        };
        let problems: Vec<_> = self.reasons(&ending).into_iter().map(problem).collect();
        let mut result = ending.into_json(true);
        if !problems.is_empty() {
            result["problems"] = problems.into();
        }
        result
    }

    /// In the order of their lines.
    fn reasons(&self, ending: &Ending) -> Vec<Error> {
        let mut reasons = ending.error().cloned().map(Error::into_reasons).unwrap_or_default();
        reasons.sort_by_cached_key(|reason| self.document.line_of(reason));
        reasons
    }
}

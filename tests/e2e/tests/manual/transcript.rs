//! A page's code blocks as one shell session, with the output that the page shows.
//!
//! A `yaml` block that starts with `# NAME.yml` is saved under that name, and a `diff` block that starts so
//! edits the file. In a `console` block, each `$ ` line is run. The lines below it are its output, in which
//! `...` stands for any text. Other blocks are only for reading.

use std::collections::HashMap;
use std::process::{Command, Stdio};

/// Printed after each command, with its exit status.
const END: &str = "=== end of the command: ";

#[derive(Default)]
pub struct Transcript {
    script: String,
    /// Each command, and the output that the page shows for it.
    shown: Vec<(String, String)>,
    files: HashMap<String, String>,
}

impl Transcript {
    pub fn of(page: &str) -> Self {
        let mut transcript = Self::default();
        for block in page.split("\n```").skip(1).step_by(2) {
            let (language, text) = block.split_once('\n').unwrap();
            let file = text.strip_prefix("# ").and_then(|rest| rest.split_once('\n'));
            match (language, file) {
                ("console", _) => transcript.add_commands(text),
                ("yaml", Some((name, _))) => transcript.save(name, format!("{text}\n")),
                ("diff", Some((name, edit))) => transcript.edit(name, edit),
                _ => {}
            }
        }
        transcript
    }

    fn add_commands(&mut self, block: &str) {
        for line in block.lines() {
            match line.strip_prefix("$ ") {
                Some(command) => {
                    // The last step leaves `$?` as the command set it.
                    self.script += &format!("{command}\nstatus=$?; echo \"{END}$status\"; (exit $status)\n");
                    self.shown.push((command.to_owned(), String::new()));
                }
                None => self.shown.last_mut().unwrap().1 += &format!("{line}\n"),
            }
        }
    }

    fn save(&mut self, name: &str, text: String) {
        self.script += &format!("cat > {name} <<'END_OF_FILE'\n{text}END_OF_FILE\n");
        self.files.insert(name.to_owned(), text);
    }

    fn edit(&mut self, name: &str, edit: &str) {
        let without = |sign: char| -> String {
            edit.lines()
                .filter(|line| !line.starts_with(sign))
                .map(|line| format!("{}\n", &line[1..]))
                .collect()
        };
        let (text, old) = (&self.files[name], without('+'));
        assert_eq!(text.matches(&old).count(), 1, "this edit does not fit {name}:\n{edit}");
        self.save(name, text.replace(&old, &without('-')));
    }

    /// Each command must print what is shown, and succeed unless the page shows an error or asks for its status.
    pub fn check(&self, shell: &mut Command) {
        assert!(!self.shown.is_empty(), "the page has no commands");
        let script = format!("exec 2>&1\ntrap 'kill $(jobs -p) 2> /dev/null' EXIT\n{}", self.script);
        let output = shell.args(["-c", &script]).stdin(Stdio::null()).output().unwrap();
        let output = String::from_utf8_lossy(&output.stdout);
        let mut rest = &*output;
        for (index, (command, shown)) in self.shown.iter().enumerate() {
            let (printed, after) =
                rest.split_once(END).unwrap_or_else(|| panic!("no `{command}` in:\n{output}"));
            let (status, after) = after.split_once('\n').unwrap();
            let may_fail = shown.starts_with("Error: ")
                || self.shown.get(index + 1).is_some_and(|(next, _)| next == "echo $?");
            assert!(status == "0" || may_fail, "`{command}` ended with {status}:\n{printed}");
            assert!(fits(shown, printed), "`{command}` printed:\n{printed}\nand the page shows:\n{shown}");
            rest = after;
        }
    }
}

fn fits(shown: &str, printed: &str) -> bool {
    // A whole line of dots may stand for no line at all.
    let shown = shown.split_inclusive('\n').map(|line| if line == "...\n" { "..." } else { line });
    let shown: String = shown.collect();
    let mut pieces = shown.split("...").collect::<Vec<_>>().into_iter();
    let Some(mut rest) = printed.strip_prefix(pieces.next().unwrap()) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

#[test]
fn dots_stand_for_any_text_and_nothing_else_may_differ() {
    for (shown, expected) in [
        ("a\nb\nc\n", true),
        ("a\n...\nb\n...\n", true),
        ("...\nc\n", true),
        ("", false),
        ("a\nb\n", false),
        ("...\nb\n", false),
        ("...\nc\n...\na\n...\n", false),
    ] {
        assert_eq!(fits(shown, "a\nb\nc\n"), expected, "{shown:?}");
    }
}

//! `completions`: scripts that complete the commands, their flags and the modules' names.

use converge_common::{Error, Result};

use super::flags::Options;
use super::table::{COMMANDS, Command};
use super::terminal::out;

const SHELLS: &str = "bash zsh fish";

pub(super) fn run(options: &Options) -> Result<u8> {
    let script = match options.name().as_deref() {
        Some("bash") => bash(),
        // zsh runs a completion function of bash's.
        Some("zsh") => format!("autoload -U +X bashcompinit && bashcompinit\n{}", bash()),
        Some("fish") => fish(),
        _ => return Err(Error::invalid("SHELL must be bash, zsh or fish")),
    };
    Ok(out(&script, 0))
}

fn modules() -> String {
    crate::MODULES.map(|(name, _)| name).join(" ")
}

/// Where the function offers no word, the shell completes file names.
fn bash() -> String {
    let mut cases = String::new();
    for Command { name, operand, flags, .. } in &COMMANDS {
        for flag in flags.iter().filter(|flag| flag.value.contains('|')) {
            cases +=
                &format!("        {name},--{},*) offers='{}' ;;\n", flag.name, flag.value.replace('|', " "));
        }
        let names: String = flags.iter().map(|flag| format!("--{} ", flag.name)).collect();
        cases += &format!("        {name},*,-*) offers='{names}--help' ;;\n");
        if *operand == "SHELL" {
            cases += &format!("        {name},*) offers='{SHELLS}' ;;\n");
        }
    }
    let (commands, modules) = (COMMANDS.map(|command| command.name).join(" "), modules());
    format!(
        r#"_converge() {{
    local word="${{COMP_WORDS[COMP_CWORD]}}" offers=
    case "${{COMP_WORDS[1]}},${{COMP_WORDS[COMP_CWORD-1]}},$word" in
{cases}    esac
    if [ "$COMP_CWORD" -eq 1 ]; then
        offers='{commands} {modules} --help --version --list --link'
    fi
    COMPREPLY=($(compgen -W "$offers" -- "$word"))
}}
complete -o default -F _converge converge
"#
    )
}

fn fish() -> String {
    let first = "complete -c converge -n __fish_use_subcommand -f";
    let mut script = format!("{first} -a '{}' -d module\n", modules());
    for Command { name, operand, summary, flags, .. } in &COMMANDS {
        script += &format!("{first} -a {name} -d '{summary}'\n");
        let within = format!("complete -c converge -n '__fish_seen_subcommand_from {name}'");
        for flag in *flags {
            let value = match flag.value {
                "" => String::new(),
                choices if choices.contains('|') => format!(" -x -a '{}'", choices.replace('|', " ")),
                _ => " -x".to_owned(),
            };
            script += &format!("{within} -l {}{value} -d '{}'\n", flag.name, flag.help);
        }
        if *operand == "SHELL" {
            script += &format!("{within} -f -a '{SHELLS}'\n");
        }
    }
    script
}

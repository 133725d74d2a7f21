//! Every link between pages resolves, and the manual stays short.

use std::fs;
use std::path::{Path, PathBuf};

use converge_e2e::workspace_root;

/// Every Markdown page, with its text.
fn pages() -> Vec<(PathBuf, String)> {
    let mut folders = vec![workspace_root().to_owned()];
    let mut pages = Vec::new();
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_name().unwrap().to_string_lossy();
            if name.ends_with(".md") {
                pages.push((path.clone(), fs::read_to_string(&path).unwrap()));
            } else if path.is_dir() && !name.starts_with('.') && name != "target" {
                folders.push(path);
            }
        }
    }
    pages
}

fn prose(page: &str) -> String {
    page.split("\n```").step_by(2).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = prose(&fs::read_to_string(page).unwrap());
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    let anchor = |heading: &str| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").chars().filter(kept).collect()
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_resolves() {
    let (mut broken, mut count) = (Vec::new(), 0);
    for (path, text) in pages() {
        for link in prose(&text).split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name("").join(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|it| it == anchor)) {
                broken.push(format!("{}: {link}", path.display()));
            }
            count += 1;
        }
    }
    assert!(count > 0 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_written_pages_have_at_most_20_000_words() {
    let written = pages().into_iter().filter(|(_, text)| !text.starts_with("<!-- Generated"));
    let is_word = |word: &&str| word.chars().any(char::is_alphanumeric);
    let words: usize = written.map(|(_, text)| text.split_whitespace().filter(is_word).count()).sum();
    assert!(words <= 20_000, "{words} words");
}

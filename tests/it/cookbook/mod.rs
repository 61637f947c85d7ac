//! Runs every recipe of docs/reference/cookbook.md.

mod bitmaps;
mod logs;

/// The part of the page that is about Redis bitmaps, and the part that is about logs.
fn halves() -> (&'static str, &'static str) {
    include_str!("../../../docs/reference/cookbook.md").split_once("\n## From logs\n").unwrap()
}

/// The first block of code in a language.
fn block<'a>(text: &'a str, language: &str) -> &'a str {
    text.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
}

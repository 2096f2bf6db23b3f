//! The pages of the manual, and their examples.

use std::path::PathBuf;

/// A path from the root of the checkout. Tests run in their crate's folder.
pub fn path(page: &str) -> PathBuf {
    PathBuf::from("../..").join(page)
}

pub fn read(page: &str) -> String {
    std::fs::read_to_string(path(page)).unwrap()
}

pub fn pages() -> Vec<String> {
    let names = path("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let pages = names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    pages.chain(["README.md".to_owned()]).collect()
}

/// The language and text of each fenced block.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let text = read(page);
    let blocks = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.map(|(language, text)| (language.to_owned(), text.to_owned())).collect()
}

/// A page's blocks in one language.
pub fn examples(page: &str, language: &str) -> Vec<String> {
    blocks(page).into_iter().filter(|block| block.0 == language).map(|block| block.1).collect()
}

/// All of a page's blocks in one language, so that a new one cannot go unnoticed.
#[track_caller]
pub fn exactly<const N: usize>(page: &str, language: &str) -> [String; N] {
    examples(page, language).try_into().unwrap_or_else(|found| panic!("{page} has other examples: {found:#?}"))
}

//! A Markdown page of the manual, as the parts that the tests use.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    pub path: PathBuf,
    pub headings: Vec<String>,
    /// The targets of its links and images.
    pub links: Vec<String>,
    pub blocks: Vec<Block>,
}

pub struct Block {
    pub language: String,
    pub code: String,
    /// The paragraph before it, with the backticks of its code.
    pub introduction: String,
}

impl Page {
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = Path::new(ROOT).join(path);
        let source = fs::read_to_string(&path).unwrap();
        let mut page = Self { path, headings: Vec::new(), links: Vec::new(), blocks: Vec::new() };
        let (mut text, mut paragraph, mut language) = (String::new(), String::new(), String::new());
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. } | Tag::Paragraph) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.to_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Text(words) => text += &words,
                Event::Code(code) => text += &format!("`{code}`"),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::Paragraph) => paragraph = text.clone(),
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: language.clone(),
                    code: text.clone(),
                    introduction: std::mem::take(&mut paragraph),
                }),
                _ => {}
            }
        }
        page
    }

    pub fn all() -> Vec<Self> {
        let mut pages = vec![Self::read("README.md"), Self::read("examples/README.md")];
        pages.extend(names_in_docs().iter().map(Self::read));
        pages
    }
}

/// Such as `docs/queue.md`.
pub fn names_in_docs() -> Vec<String> {
    let entries = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    let names = entries.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    names.filter(|name| name.ends_with(".md")).collect()
}

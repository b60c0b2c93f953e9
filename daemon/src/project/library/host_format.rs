//! Says why the host would skip an agent's file that orchd can read.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::IgnoredAny;
use serde_saphyr::DuplicateKeyPolicy;

use super::frontmatter::Document;
use crate::host::agent_file::{self, Objection};
use crate::project::text::invisible_hint;

pub fn objection(document: &Document, path: &Path) -> Option<String> {
    let has_value = |key: &str| document.word(key).is_some();
    Some(match agent_file::objection(path, document.header, has_value, is_yaml)? {
        Objection::Extension => "the file's name must end in `.md`, in lower case".into(),
        Objection::LateHeader => "the frontmatter must be on line 1".into(),
        Objection::MissingKey(key) => format!("it has no `{key}`"),
        Objection::InvalidYaml => {
            let hint = document.header.and_then(invisible_hint);
            let hint = hint.unwrap_or("; indent a long description under `description: |`");
            format!("the frontmatter is not valid YAML{hint}")
        }
    })
}

fn is_yaml(header: &str) -> bool {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::from_str_with_options::<BTreeMap<String, IgnoredAny>>(header, options).is_ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::policy::seeded(256))]

        #[test]
        fn a_sound_file_passes_and_each_fault_is_named(
            name in "name: (agent-[a-z]{1,8}|\"[a-z]{1,8}\")\n",
            description in "description: (Use [a-z]{1,9}(:| #)? it|'Use [a-z :]{0,20}'|\\|\n  Use: [a-z ]{0,20})\n",
            other in "(tools: Read, Grep\n)?(color: red\n)?",
        ) {
            let to = |text: &str, file| objection(&Document::parse(text).unwrap(), Path::new(file));
            let sound = format!("---\n{name}{other}{description}---\nBody");
            prop_assert_eq!(to(&sound, "a.md"), None);
            for (text, file, fault) in [
                (sound.clone(), "a.MD", "`.md`"),
                (format!("\n{sound}"), "a.md", "line 1"),
                (sound.replacen("name", "Name", 1), "a.md", "no `name`"),
                (sound.replace(&description, ""), "a.md", "no `description`"),
                (sound.replace("---\nBody", "model: \"open\n---\nBody"), "a.md", "not valid YAML"),
            ] {
                let found = to(&text, file).unwrap_or_default();
                prop_assert!(found.contains(fault), "{text}: {found}");
            }
        }
    }
}

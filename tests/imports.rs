//! No file imports, directly or through others, a file that imports it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// A module's path below its crate's root, such as `["issue", "plan"]`.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

#[test]
fn the_runner_has_no_import_cycle() {
    assert_no_cycle("runner/src", &[]);
}

#[test]
fn the_engine_has_no_import_cycle() {
    assert_no_cycle("daemon/src", &["engine"]);
}

#[test]
fn a_cycle_is_found_through_groups_parents_and_re_exports() {
    let sources = [
        ("", "mod a;\nmod b;\npub use a::Top;"),
        ("a", "use crate::{b::{self, Thing}, nowhere};"),
        ("b", "mod c;\npub use c::Thing;"),
        ("b/c", "fn f() { super::super::a::g() }"),
    ];
    let mut sources: BTreeMap<_, _> =
        sources.iter().map(|(name, text)| (module_of(name), text.to_string())).collect();
    sources.insert(module_of("nowhere"), String::new());
    assert_eq!(files_in_cycles(&imports(&sources)), ["a", "b", "b::c"]);

    sources
        .insert(module_of("b/c"), "// See crate::a.\n#[cfg(test)]\nmod tests {\n use crate::a; }".to_owned());
    assert_eq!(files_in_cycles(&imports(&sources)), [""; 0]);
}

/// Checks the files of the module `within`, in the crate whose sources are in `root`.
#[track_caller]
fn assert_no_cycle(root: &str, within: &[&str]) {
    let mut sources = BTreeMap::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    read_sources(&root, &root, &mut sources);
    let mut imports = imports(&sources);
    imports.retain(|module, _| module.len() >= within.len() && module[..within.len()] == *within);
    assert!(imports.values().any(|imported| !imported.is_empty()), "found no imports");
    assert_eq!(files_in_cycles(&imports), [""; 0], "these modules are in a cycle");
}

fn read_sources(root: &Path, dir: &Path, sources: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_sources(root, &path, sources);
        } else if let Some(name) = path.strip_prefix(root).unwrap().to_str().unwrap().strip_suffix(".rs")
            && !name.ends_with("tests")
        {
            sources.insert(module_of(name), fs::read_to_string(&path).unwrap());
        }
    }
}

fn module_of(file_stem: &str) -> Module {
    file_stem.split('/').filter(|part| !["", "mod", "lib"].contains(part)).map(str::to_owned).collect()
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, source) in sources {
        let mut imported = BTreeSet::new();
        for path in paths_in(source) {
            let mut target = module.clone();
            for segment in path.split("::") {
                match segment {
                    "crate" => target.clear(),
                    "super" => _ = target.pop(),
                    "self" => {}
                    name => target.push(name.to_owned()),
                }
            }
            // What is left after the last file's name is an item in that file.
            while !target.is_empty() && !sources.contains_key(&target) {
                target.pop();
            }
            imported.insert(target);
        }
        imported.remove(module);
        imports.insert(module.clone(), imported);
    }
    imports
}

/// Every path of two or more segments, with the groups of `use` spelled out.
fn paths_in(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let tokens = Regex::new(r"//.*|(?:\w+::)+\{|\w+(?:::\w+)*|[{}]").unwrap();
    let (mut paths, mut open_groups) = (Vec::new(), Vec::new());
    for token in tokens.find_iter(code).map(|token| token.as_str()) {
        if token.starts_with("//") {
            continue;
        }
        if token == "}" {
            open_groups.pop();
        } else if let Some(prefix) = token.strip_suffix("::{") {
            open_groups.push(prefix);
        } else if token.contains("::") || !open_groups.is_empty() {
            paths.push([open_groups.as_slice(), &[token]].concat().join("::"));
        }
    }
    paths
}

fn files_in_cycles(imports: &Imports) -> Vec<String> {
    let reaches_itself = |start: &Module| {
        let mut seen = BTreeSet::new();
        let mut queue: Vec<_> = imports[start].iter().collect();
        while let Some(module) = queue.pop() {
            if seen.insert(module) {
                queue.extend(imports.get(module).into_iter().flatten());
            }
        }
        seen.contains(start)
    };
    imports.keys().filter(|module| reaches_itself(module)).map(|module| module.join("::")).collect()
}

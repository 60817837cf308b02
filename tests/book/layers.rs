//! The architecture page promises that the top-level modules of each crate use each other one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use rankline_test_support::project_path;
use walkdir::WalkDir;

const ITEMS: [&str; 7] = ["struct", "enum", "trait", "type", "fn", "const", "static"];

type Uses = BTreeMap<String, BTreeSet<String>>;

/// Names and braces in their order. Punctuation does not matter here, apart from the `,` and `;` that end a path.
fn words(tokens: TokenStream) -> Vec<String> {
    let of_token = |token| match token {
        TokenTree::Ident(name) => vec![name.to_string()],
        TokenTree::Group(group) => [vec!["{".into()], words(group.stream()), vec!["}".into()]].concat(),
        TokenTree::Punct(mark) if ",;*".contains(mark.as_char()) => vec![mark.to_string()],
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}

fn words_of_file(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod").next().unwrap();
    words(code.replace("pub(crate)", "pub").replace("pub(super)", "pub").parse().unwrap())
}

/// The first name of each path in `a::b` or `{a::b, c}`.
fn first_names(words: &[String]) -> Vec<&str> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for (index, word) in words.iter().enumerate() {
        depth += i32::from(word == "{") - i32::from(word == "}");
        if index == 0 && depth == 0 || depth == 1 && index > 0 && ["{", ","].contains(&words[index - 1].as_str()) {
            names.push(word.as_str());
        }
        if depth <= 0 {
            break;
        }
    }
    names
}

/// The names at the crate's root that a file `depth` modules below it mentions.
fn names_from_root(words: &[String], depth: usize) -> Vec<&str> {
    let after_root = (1..words.len()).filter(|&index| {
        let parents = words[..index].iter().rev().take_while(|word| *word == "super").count();
        words[index - 1] == "crate" || parents == depth
    });
    after_root.flat_map(|index| first_names(&words[index..])).collect()
}

fn uses_in_crate(source: &Path) -> Uses {
    let mut modules = BTreeMap::<String, Vec<(usize, Vec<String>)>>::new();
    for file in WalkDir::new(source).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let path = file.path().strip_prefix(source).unwrap();
        if path.extension().is_some_and(|extension| extension == "rs") && !path.starts_with("bin") {
            let module = path.with_extension("").iter().next().unwrap().to_string_lossy().into_owned();
            let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
            modules.entry(module).or_default().push((depth, words_of_file(file.path())));
        }
    }
    let root = modules.remove("lib").or(modules.remove("main")).unwrap().remove(0).1;
    // What the root exports from a module stands for that module.
    let mut homes: BTreeMap<&str, &String> = BTreeMap::new();
    for statement in root.split(|word| word == ";").filter(|words| words.iter().any(|word| word == "use")) {
        let Some((module, files)) = statement.iter().find_map(|word| modules.get_key_value(word)) else { continue };
        homes.extend(statement.iter().map(|name| (name.as_str(), module)));
        if statement.last().is_some_and(|word| word == "*") {
            let items = files
                .iter()
                .flat_map(|(_, words)| words.windows(3))
                .filter(|item| item[0] == "pub" && ITEMS.contains(&item[1].as_str()));
            homes.extend(items.map(|item| (item[2].as_str(), module)));
        }
    }
    homes.retain(|name, _| name.starts_with(char::is_alphabetic));
    homes.extend(modules.keys().map(|module| (module.as_str(), module)));
    let used_by = |(module, files): (&String, &Vec<(usize, Vec<String>)>)| {
        let names = files.iter().flat_map(|(depth, words)| names_from_root(words, *depth));
        let used = names.filter_map(|name| homes.get(name).copied()).filter(|&used| used != module);
        (module.clone(), used.cloned().collect())
    };
    modules.iter().map(used_by).collect()
}

/// What is left once the modules that use nothing else, or that nothing uses, have been taken away again and again.
fn circles(mut uses: Uses) -> Uses {
    loop {
        let before = uses.clone();
        uses.values_mut().for_each(|used| used.retain(|module| before.contains_key(module)));
        uses.retain(|module, used| !used.is_empty() && before.values().any(|used| used.contains(module)));
        if uses == before {
            return uses;
        }
    }
}

#[test]
fn no_crates_modules_form_a_circle() {
    let manifest = fs::read_to_string(project_path("Cargo.toml")).unwrap();
    let members = manifest.lines().find(|line| line.starts_with("members")).unwrap().split('"').skip(1).step_by(2);
    let of_crate = |name| (name, circles(uses_in_crate(&project_path(name).join("src"))));
    let found: Vec<_> = members.chain(["."]).map(of_crate).filter(|(_, circles)| !circles.is_empty()).collect();
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn a_circle_is_seen_through_parents_groups_and_exports() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("b")).unwrap();
    for (file, text) in [
        ("lib.rs", "pub use a::Thing; pub use c::*;"),
        ("a.rs", "use super::{b::{one, two}, d};"),
        ("b/inner.rs", "fn f() { super::super::Other::new(); super::a(); }"),
        ("c.rs", "use crate::Thing; pub struct Other;"),
        ("d.rs", "// crate::a"),
    ] {
        fs::write(source.path().join(file), text).unwrap();
    }
    assert_eq!(format!("{:?}", circles(uses_in_crate(source.path()))), r#"{"a": {"b"}, "b": {"c"}, "c": {"a"}}"#);
}

//! No module of a crate imports itself by way of others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each top-level module, with those that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_crate_has_an_import_cycle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut cycles = Vec::new();
    for folder in entries(&root.join("crates")).into_iter().chain([root.to_owned()]) {
        cycles.extend(
            cycle(&imports(&folder.join("src"))).map(|it| format!("{}: {it}", folder.display())),
        );
    }
    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn a_cycle_is_found_through_a_group_a_folder_and_a_re_export() {
    let src = tempfile::tempdir().unwrap();
    fs::create_dir(src.path().join("b")).unwrap();
    let write = |name, text| fs::write(src.path().join(name), text).unwrap();
    write("lib.rs", "mod a;\npub use a::{First, Second};");
    write("a.rs", "use crate::{c, b::Inner};");
    write("b/inner.rs", "fn f() { crate::c::g() }");
    write("c.rs", "// crate::a\n#[cfg(test)]\nmod tests {\nuse crate::a; }");
    assert_eq!(cycle(&imports(src.path())), None);
    write("c.rs", "use crate::Second;");
    assert_eq!(cycle(&imports(src.path())).as_deref(), Some("a -> b -> c -> a"));
    write("c.rs", "use super::b;");
    assert_eq!(cycle(&imports(src.path())).as_deref(), Some("a -> b -> c -> b"));
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

/// The code in a file or a folder, less its comments and tests.
fn code(path: &Path) -> String {
    if name(path) == "tests" || path.extension().is_some_and(|it| it != "rs") {
        return String::new();
    }
    if path.is_dir() {
        return entries(path).iter().map(|path| code(path)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .map(|line| format!("{line}\n"))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path that follows `prefix`, also within a group.
fn names_after<'a>(prefix: &'a str, code: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => {
            group.split(';').next().unwrap().split(',').filter_map(|it| words(it).next()).collect()
        }
        None => Vec::from_iter(words(rest).next()),
    })
}

fn imports(src: &Path) -> Imports {
    let (roots, modules): (Vec<_>, Vec<_>) =
        entries(src).into_iter().partition(|it| ["lib", "main"].contains(&&*name(it)));
    let mut homes: BTreeMap<_, _> = modules.iter().map(|it| (name(it), name(it))).collect();
    for statement in roots.iter().map(|it| code(it)).collect::<String>().split("pub use ").skip(1) {
        let path: Vec<_> = words(statement.split(';').next().unwrap()).map(str::to_owned).collect();
        homes.extend(path[1..].iter().map(|item| (item.clone(), path[0].clone())));
    }
    let mut imports = Imports::new();
    for module in &modules {
        let (whole, top) =
            (code(module), if module.is_dir() { module.join("mod.rs") } else { module.clone() });
        let top = if top.exists() { code(&top) } else { String::new() };
        let named = names_after("crate::", &whole).chain(names_after("super::", &top));
        let others = named.filter_map(|it| homes.get(it)).filter(|it| **it != name(module));
        imports.entry(name(module)).or_default().extend(others.cloned());
    }
    imports
}

/// A chain of imports that comes back to one of its own modules.
fn cycle(imports: &Imports) -> Option<String> {
    let mut left = imports.clone();
    // What imports nothing that is left can be in no cycle.
    while let Some(leaf) =
        left.keys().find(|it| left[*it].iter().all(|to| !left.contains_key(to))).cloned()
    {
        left.remove(&leaf);
    }
    let mut chain = vec![left.keys().next()?.as_str()];
    while !chain[..chain.len() - 1].contains(chain.last()?) {
        chain.push(left[*chain.last()?].iter().find(|to| left.contains_key(*to))?);
    }
    Some(chain.join(" -> "))
}

//! Imports point one way: between the folders of `src/`, between those of `src/operator/`, and
//! between the operator's files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use regex::Regex;
use walkdir::WalkDir;

use crate::support::repository;

/// A module's path from the crate's root, such as `operator::state::session`.
type Module = Vec<String>;

#[test]
fn a_folder_imports_only_from_those_that_are_declared_before_it() {
    let sources = sources();
    let declaration = Regex::new(r"(?m)^(?:pub\S* )?mod (\w+);").unwrap();
    let mut upward = Vec::new();
    for parent in [vec![], vec!["operator".to_owned()]] {
        let layers: Vec<_> =
            declaration.captures_iter(&sources[&parent]).map(|it| it[1].to_owned()).collect();
        let layer_of = |module: &Module| {
            let name = module.strip_prefix(&parent[..])?.first()?;
            layers.iter().position(|layer| layer == name)
        };
        for (module, code) in
            sources.iter().filter(|(it, _)| it.starts_with(&parent) && **it != parent)
        {
            let layer = layer_of(module).unwrap_or_else(|| panic!("{module:?} is not declared"));
            let later = imports(module, code).into_iter().filter(|it| layer_of(it) > Some(layer));
            upward
                .extend(later.map(|it| format!("{} imports {}", module.join("::"), it.join("::"))));
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn no_files_of_the_operator_import_each_other_in_a_circle() {
    let sources = sources();
    // The longest start of a path that is a file.
    let file_of = |path: &Module| {
        (0..=path.len()).rev().find_map(|end| sources.get_key_value(&path[..end])).unwrap().0
    };
    let mut graph = DiGraphMap::<&Module, ()>::new();
    for (module, code) in
        sources.iter().filter(|(it, _)| it.first().is_some_and(|it| it == "operator"))
    {
        // A parent imports its children by name, to export their items again.
        let children = sources.keys().filter(|it| {
            it.split_last().is_some_and(|(name, parent)| parent == *module && name != "tests")
        });
        for imported in imports(module, code).iter().map(file_of).chain(children) {
            graph.add_edge(module, imported, ());
        }
    }
    assert!(graph.edge_count() > graph.node_count(), "the imports were not found");
    let is_test = |module: &&Module| module.iter().any(|it| it == "tests");
    let circles =
        tarjan_scc(&graph).into_iter().filter(|it| it.len() > 1 && !it.iter().all(is_test));
    assert_eq!(Vec::from_iter(circles), Vec::<Vec<&Module>>::new());
}

#[test]
fn no_type_of_the_operator_or_the_planner_has_its_methods_in_several_files() {
    let block = Regex::new(r"(?m)^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{").unwrap();
    let is_covered =
        |module: &Module| module.first().is_some_and(|it| it == "operator" || it == "workspace");
    for (module, code) in sources().iter().filter(|(it, _)| is_covered(it)) {
        for found in block.captures_iter(code) {
            let definition = Regex::new(&format!(r"\b(struct|enum) {}\b", &found[1])).unwrap();
            assert!(definition.is_match(code), "{module:?} adds methods to {}", &found[1]);
        }
    }
}

#[test]
fn imports_are_found_in_every_spelling() {
    let code = "
        use crate::a::X;
        use crate::{b::{self, inner::Y as Z}, c};
        use super::super::d;
        use super::{sibling, other::*};
        /// See [`crate::comment`].
        fn f() { crate::e::g() }";
    let found = imports(&vec!["m".into(), "n".into()], code);
    let expected = ["a::X", "b", "b::inner::Y", "c", "d", "e::g", "m::other", "m::sibling"];
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.join("::"))), expected);
}

/// The code of each file of the library, without the tests at its end.
fn sources() -> BTreeMap<Module, String> {
    let files = WalkDir::new(repository("src")).into_iter().map(|entry| entry.unwrap().into_path());
    let source = |file: PathBuf| {
        let name = file.strip_prefix(repository("src")).unwrap().to_str()?.strip_suffix(".rs")?;
        let parts = name.split('/').filter(|part| !["mod", "lib"].contains(part));
        let code = fs::read_to_string(&file).unwrap();
        let code = code.split("#[cfg(test)]\nmod tests {").next()?.to_owned();
        // The programs are no part of the library.
        (name != "main" && !name.starts_with("bin/"))
            .then(|| (parts.map(String::from).collect(), code))
    };
    files.filter_map(source).collect()
}

/// The paths, from the crate's root, that the `code` of `module` names through `crate` or `super`.
fn imports(module: &Module, code: &str) -> BTreeSet<Module> {
    let code = Regex::new(r"(?m)^\s*//.*| as \w+").unwrap().replace_all(code, "");
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let mut paths = BTreeSet::new();
    for start in Regex::new(r"\bcrate::|\b(super::)+").unwrap().find_iter(&code) {
        let ups = start.as_str().matches("super").count();
        let mut path = if ups == 0 { Vec::new() } else { module[..module.len() - ups].to_vec() };
        // The length of the path at each brace that is still open.
        let (mut braces, mut previous) = (Vec::new(), "::");
        for token in token.find_iter(&code[start.end()..]).map(|token| token.as_str()) {
            let is_name = token.starts_with(|c: char| c.is_alphanumeric() || c == '_');
            match token {
                "::" | "*" | "self" => {}
                "{" if previous == "::" => braces.push(path.len()),
                _ if is_name && ["::", "{", ","].contains(&previous) => path.push(token.into()),
                _ => {
                    if !["}", ","].contains(&previous) {
                        paths.insert(path.clone());
                    }
                    braces.pop_if(|_| token == "}");
                    let Some(length) = braces.last() else { break };
                    path.truncate(*length);
                }
            }
            previous = token;
        }
    }
    paths
}

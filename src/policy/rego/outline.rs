//! What Rego files define and call.
//!
//! The crate notices a missing function only when a plan leads to its call, and a recursive function
//! would overflow the stack. OPA refuses both when it compiles, and so does this.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use regorus::unstable::{Expr, Module, Span};

use super::builtins::ITERABLE;
use super::contents::{Contents, path_of};
use super::text::Edit;

/// Evaluation can recurse once for each rule.
const MAX_RULES: usize = 2000;

#[derive(Default)]
pub struct Outline {
    /// The names of each package's rules that are not functions.
    rules: BTreeMap<String, BTreeSet<String>>,
    /// The paths of the functions, from `data`.
    functions: BTreeSet<String>,
    calls: Vec<Call>,
    rule_count: usize,
}

struct Call {
    /// The path of the rule that the call is in.
    caller: String,
    /// The function's name as it is written.
    name: String,
    /// The path that it has if a file defines it.
    path: String,
    span: Span,
}

impl Outline {
    /// Adds a file, and returns the edits without which the crate cannot evaluate it as OPA does.
    pub fn add(&mut self, module: &Module) -> Result<Vec<Edit>, String> {
        let package = path_of(&module.package.refr)?;
        let mut imports = BTreeMap::new();
        for import in &module.imports {
            let path = path_of(&import.refr)?;
            let last = path.rsplit('.').next().unwrap_or_default();
            imports.insert(import.r#as.as_ref().map_or(last, Span::text).to_owned(), path.clone());
        }
        let mut edits = Vec::new();
        for rule in &module.policy {
            self.rule_count += 1;
            if self.rule_count > MAX_RULES {
                return Err(format!("the files have more than {MAX_RULES} rules"));
            }
            let mut found = Contents::default();
            let (head, is_function) = found.rule(rule)?;
            let name = if is_function { path_of(head)? } else { root_of(head) };
            let caller = format!("data.{package}.{name}");
            match is_function {
                true => self.functions.insert(caller.clone()),
                false => self.rules.entry(package.clone()).or_default().insert(name),
            };
            for (name, span, bytes) in found.calls {
                let first = name.split('.').next().unwrap_or_default();
                let path = match imports.get(first) {
                    Some(imported) => format!("{imported}{}", &name[first.len()..]),
                    None if first == "data" => name.clone(),
                    None => format!("data.{package}.{name}"),
                };
                // The crate does not look for functions among the imports.
                if imports.contains_key(first) {
                    edits.extend(bytes.map(|bytes| (bytes, path.clone())));
                }
                self.calls.push(Call { caller: caller.clone(), name, path, span });
            }
            // In OPA, `some x in null` finds nothing. In the crate it is an error.
            for Range { start, end } in found.collections {
                edits.extend([(start..start, format!("{ITERABLE}(")), (end..end, ")".into())]);
            }
        }
        Ok(edits)
    }

    pub fn rules_of(&self, package: &str) -> impl Iterator<Item = &String> {
        self.rules.get(package).into_iter().flatten()
    }

    /// A call of each function that no file defines. It fails if a function calls itself.
    pub fn builtin_calls(&self) -> Result<BTreeMap<&str, &Span>, String> {
        let (own, others): (Vec<_>, Vec<_>) =
            self.calls.iter().partition(|it| self.functions.contains(&it.path));
        let graph = DiGraphMap::<_, ()>::from_edges(own.iter().map(|it| (&*it.caller, &*it.path)));
        toposort(&graph, None).map_err(|cycle| {
            format!("the function {} calls itself, which Rego does not allow", cycle.node_id())
        })?;
        Ok(others.into_iter().rev().map(|it| (&*it.name, &it.span)).collect())
    }
}

fn root_of(reference: &Expr) -> String {
    match reference {
        Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } => root_of(refr),
        other => other.span().text().into(),
    }
}

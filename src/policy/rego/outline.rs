//! What Rego files define and call.
//!
//! The crate notices a missing function only when a plan leads to its call, and a recursive function
//! would overflow the stack. OPA refuses both when it compiles, and so does this.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use petgraph::algo::toposort;
use petgraph::graphmap::DiGraphMap;
use regorus::unstable::{Expr, Literal, Module, Query, Rule, RuleHead, Span};
use regorus::utils::get_path_string;

use super::builtins::ITERABLE;
use super::one_line;
use super::text::Edit;

/// Evaluation can recurse once for each rule, and once for each level of an expression.
const MAX_RULES: usize = 2000;
const MAX_DEPTH: usize = 100;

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
            let mut found = Found::default();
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

/// What one rule holds.
#[derive(Default)]
struct Found {
    /// Each function's name, its call, and the bytes of the name.
    calls: Vec<(String, Span, Option<Range<usize>>)>,
    /// The bytes of each collection after `some … in` that could be null.
    collections: Vec<Range<usize>>,
    depth: usize,
}

impl Found {
    /// Returns the rule's name, and whether it is a function.
    fn rule<'r>(&mut self, rule: &'r Rule) -> Result<(&'r Expr, bool), String> {
        let (head, bodies) = match rule {
            Rule::Spec { head, bodies, .. } => (head, bodies),
            Rule::Default { refr, args, value, .. } => {
                return self.expr(value).map(|()| (&**refr, !args.is_empty()));
            }
        };
        let (name, value) = match head {
            RuleHead::Set { refr, key, .. } => (refr, key.as_ref()),
            RuleHead::Compr { refr, assign, .. } | RuleHead::Func { refr, assign, .. } => {
                (refr, assign.as_ref().map(|it| &it.value))
            }
        };
        let values = bodies.iter().filter_map(|it| it.assign.as_ref().map(|it| &it.value));
        values.chain(value).chain([name]).try_for_each(|it| self.expr(it))?;
        bodies.iter().try_for_each(|it| self.query(&it.query))?;
        Ok((name, matches!(head, RuleHead::Func { .. })))
    }

    fn query(&mut self, query: &Query) -> Result<(), String> {
        for statement in &query.stmts {
            statement.with_mods.iter().try_for_each(|it| self.expr(&it.r#as))?;
            match &statement.literal {
                Literal::SomeVars { .. } => {}
                Literal::Expr { expr, .. } | Literal::NotExpr { expr, .. } => self.expr(expr)?,
                Literal::Every { domain, query, .. } => {
                    self.expr(domain)?;
                    self.query(query)?;
                }
                Literal::SomeIn { collection, .. } => {
                    self.expr(collection)?;
                    self.collections.extend(extent(collection));
                }
            }
        }
        Ok(())
    }

    fn expr(&mut self, expr: &Expr) -> Result<(), String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let why = format!("an expression is nested more than {MAX_DEPTH} deep");
            return Err(one_line(expr.span().error(&why)));
        }
        let parts = match expr {
            Expr::String { .. }
            | Expr::RawString { .. }
            | Expr::Number { .. }
            | Expr::Bool { .. }
            | Expr::Null { .. }
            | Expr::Var { .. } => Vec::new(),
            Expr::Array { items, .. } | Expr::Set { items, .. } => items.iter().collect(),
            Expr::Object { fields, .. } => fields.iter().flat_map(|(_, k, v)| [k, v]).collect(),
            Expr::ArrayCompr { term, query, .. } | Expr::SetCompr { term, query, .. } => {
                self.query(query).map(|()| vec![term])?
            }
            Expr::ObjectCompr { key, value, query, .. } => {
                self.query(query).map(|()| vec![key, value])?
            }
            Expr::Call { fcn, params, span, .. } => {
                self.calls.push((path_of(fcn)?, span.clone(), extent(fcn)));
                params.iter().collect()
            }
            Expr::UnaryExpr { expr: inner, .. } | Expr::RefDot { refr: inner, .. } => vec![inner],
            Expr::RefBrack { refr: lhs, index: rhs, .. }
            | Expr::BinExpr { lhs, rhs, .. }
            | Expr::BoolExpr { lhs, rhs, .. }
            | Expr::ArithExpr { lhs, rhs, .. }
            | Expr::AssignExpr { lhs, rhs, .. } => vec![lhs, rhs],
            Expr::Membership { key, value, collection, .. } => {
                key.iter().chain([value, collection]).collect()
            }
        };
        parts.into_iter().try_for_each(|it| self.expr(it))?;
        self.depth -= 1;
        Ok(())
    }
}

/// The bytes of a reference or a call that starts with a name.
fn extent(expr: &Expr) -> Option<Range<usize>> {
    let start = match expr {
        Expr::Var { span, .. } => span.start as usize,
        Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } | Expr::Call { fcn: refr, .. } => {
            extent(refr)?.start
        }
        _ => return None,
    };
    Some(start..expr.span().end as usize)
}

fn path_of(reference: &Expr) -> Result<String, String> {
    get_path_string(reference, None)
        .map_err(|_| one_line(reference.span().error("a name is expected here")))
}

fn root_of(reference: &Expr) -> String {
    match reference {
        Expr::RefDot { refr, .. } | Expr::RefBrack { refr, .. } => root_of(refr),
        other => other.span().text().into(),
    }
}

//! From the keys of ConfigMaps to an engine that is ready to evaluate.

use std::collections::BTreeSet;

use regorus::unstable::{Lexer, Module, Parser, Token, TokenKind};
use regorus::{Engine, Source, Value};

use super::outline::Outline;
use super::{builtins, one_line};
use crate::api::{NamespacedRef, RegoSource};
use crate::policy::ConfigMaps;

/// The parser tries each bracket in several ways, so its time multiplies with each level.
const MAX_BRACKETS: usize = 12;

pub fn load(sources: &[RegoSource], config_maps: &ConfigMaps) -> Result<(Engine, Outline), String> {
    let (mut engine, mut outline) = (Engine::new(), Outline::default());
    for reference in BTreeSet::from_iter(sources.iter().map(|it| &it.config_map_ref)) {
        let NamespacedRef { namespace, name } = reference;
        let files = config_maps.get(reference);
        let files = files.ok_or_else(|| format!("there is no ConfigMap {namespace}/{name}"))?;
        if !files.keys().any(|key| is_policy(key) || is_data(key)) {
            return Err(format!("the ConfigMap {namespace}/{name} has no key that ends in .rego"));
        }
        for (key, text) in files {
            let path = format!("{namespace}/{name}/{key}");
            let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            if is_policy(key) {
                add_policy(&mut engine, &mut outline, path, text)?;
            } else if is_data(key) {
                add_data(&mut engine, &text).map_err(|why| format!("{path}: {why}"))?;
            }
        }
    }
    for (name, call) in outline.builtin_calls()? {
        builtins::provide(&mut engine, name, call)?;
    }
    builtins::provide_iterable(&mut engine)?;
    // The first evaluation analyses the files, and finds such mistakes as an unbound variable.
    engine.eval_query("true".into(), false).map_err(one_line)?;
    Ok((engine, outline))
}

fn is_policy(key: &str) -> bool {
    key.ends_with(".rego") && !key.ends_with("_test.rego")
}

fn is_data(key: &str) -> bool {
    [".json", ".yaml", ".yml"].iter().any(|it| key.ends_with(it))
}

fn add_data(engine: &mut Engine, text: &str) -> Result<(), String> {
    let data: serde_json::Value = serde_yaml::from_str(text).map_err(|why| why.to_string())?;
    engine.add_data(Value::from_json_str(&data.to_string()).map_err(one_line)?).map_err(one_line)
}

fn add_policy(
    engine: &mut Engine,
    outline: &mut Outline,
    path: String,
    mut text: String,
) -> Result<(), String> {
    let source = Source::from_contents(path.clone(), text.clone()).map_err(one_line)?;
    check_brackets(&source)?;
    let (module, is_v0) = match parse(&source, false) {
        Ok(module) => (module, false),
        // The syntax that gets further through the file is the one that its author meant.
        Err(as_v1) => match parse(&source, true) {
            Ok(module) => (module, true),
            Err(as_v0) => return Err(std::cmp::max_by_key(as_v0, as_v1, |it| line_of(it))),
        },
    };
    // In OPA, `some x in null` finds nothing, and a plan is full of nulls. In the crate it is an error.
    let collections = outline.add(&module)?;
    let opening = format!("{}(", builtins::ITERABLE);
    let mut insertions: Vec<_> =
        collections.iter().flat_map(|it| [(it.start, opening.as_str()), (it.end, ")")]).collect();
    insertions.sort();
    insertions.iter().rev().for_each(|(at, inserted)| text.insert_str(*at, inserted));
    engine.set_rego_v0(is_v0);
    engine.add_policy(path, text).map(drop).map_err(one_line)
}

fn parse(source: &Source, is_v0: bool) -> Result<Module, String> {
    let mut parser = Parser::new(source).map_err(one_line)?;
    if !is_v0 {
        parser.enable_rego_v1().map_err(one_line)?;
    }
    parser.parse().map_err(one_line)
}

fn line_of(error: &str) -> Option<usize> {
    error.split(':').nth(1)?.parse().ok()
}

fn check_brackets(source: &Source) -> Result<(), String> {
    let (mut lexer, mut depth) = (Lexer::new(source), 0_usize);
    loop {
        let Token(kind, span) = lexer.next_token().map_err(one_line)?;
        match (kind, span.text()) {
            (TokenKind::Eof, _) => return Ok(()),
            (TokenKind::Symbol, "(" | "[" | "{") => depth += 1,
            (TokenKind::Symbol, ")" | "]" | "}") => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKETS {
            let why = format!("brackets are nested more than {MAX_BRACKETS} deep");
            return Err(one_line(span.error(&why)));
        }
    }
}

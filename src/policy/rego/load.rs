//! From the keys of ConfigMaps to an engine that is ready to evaluate.

use std::collections::BTreeSet;

use regorus::unstable::{Module, Parser};
use regorus::{Engine, Source, Value};

use super::outline::Outline;
use super::text::{edited, words};
use super::{builtins, heads, negations, one_line};
use crate::api::{NamespacedRef, RegoSource};
use crate::policy::ConfigMaps;

pub fn load(sources: &[RegoSource], config_maps: &ConfigMaps) -> Result<(Engine, Outline), String> {
    let (mut engine, mut outline) = (Engine::new(), Outline::default());
    // A `print` would otherwise write a plan's values to the operator's log.
    engine.set_gather_prints(true);
    for reference in BTreeSet::from_iter(sources.iter().map(|it| &it.config_map_ref)) {
        let NamespacedRef { namespace, name } = reference;
        let files = config_maps.get(reference);
        let files = files.ok_or_else(|| {
            format!("there is no ConfigMap {namespace}/{name} that Furrow may read")
        })?;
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
    text: String,
) -> Result<(), String> {
    let read = |text: &str| Source::from_contents(path.clone(), text.into()).map_err(one_line);
    let source = read(&text)?;
    let all_words = words(&source)?;
    let (module, is_v0) = match parse(&source, false) {
        Ok(module) => (module, false),
        Err(as_v1) => match parse(&source, true) {
            Ok(module) => (module, true),
            Err(as_v0) if as_v1.contains("keyword is required") => return Err(as_v0),
            Err(_) => return Err(as_v1),
        },
    };
    let edits = negations::edits(&module, &all_words, &text)?;
    let text = edited(text, edits);
    let source = read(&text)?;
    let edits = heads::edits(&parse(&source, is_v0)?, &words(&source)?, &text, is_v0)?;
    let text = edited(text, edits);
    let edits = outline.add(&parse(&read(&text)?, is_v0)?)?;
    engine.set_rego_v0(is_v0);
    engine.add_policy(path, edited(text, edits)).map(drop).map_err(one_line)
}

fn parse(source: &Source, is_v0: bool) -> Result<Module, String> {
    let mut parser = Parser::new(source).map_err(one_line)?;
    if !is_v0 {
        parser.enable_rego_v1().map_err(one_line)?;
    }
    parser.parse().map_err(one_line)
}

//! `console`: evaluates expressions from standard input, one after another.
//!
//! With `--listen`, the same word names the web console, which `serve` starts.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use super::project::{self, Project};
use super::{Context, Outcome, record};
use crate::diag::Source;
use crate::engine::Engine;
use crate::lang::parse_expression;
use crate::state::State;
use crate::value::Type;

#[derive(clap::Args)]
pub struct Console {
    /// Read this file instead of the backend's state
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    #[command(flatten)]
    pub web: Box<crate::console::Args>,
}

impl Console {
    pub fn run(self, context: &Context) -> Outcome {
        let project = Project::read(context)?;
        let config = project.load(context)?;
        let (variables, warnings) = project.inputs.resolve(&project.root.module)?;
        context.ui.report(warnings);
        let store = record::store_alone(context, self.state.as_ref())?;
        let state = context.finish(store.read())?.unwrap_or_default();
        let installed = project::installed(context, Some(&config), state.providers())?;
        let engine = project::engine(context, config, variables, &installed)?;
        let engine = Engine { observer: Arc::new(()), ..engine };
        let interactive = io::stdin().is_terminal();
        while let Some(text) = read_expression(context, interactive) {
            match text.trim() {
                "" => {}
                "exit" => break,
                "help" => context.ui.say("Type an expression to see its value, or \"exit\"."),
                text => match evaluate(context, &engine, &state, text) {
                    Err(errors) if interactive => context.ui.report(errors),
                    outcome => outcome?,
                },
            }
        }
        Ok(())
    }
}

fn evaluate(context: &Context, engine: &Engine, state: &State, text: &str) -> Outcome {
    let parse = |text: &str| parse_expression(&Source::new("<console>", text));
    // `type` exists only here, and its result is no value that another expression could take.
    let argument = text.strip_prefix("type(").and_then(|rest| rest.strip_suffix(')'));
    let (expression, wants_type) = match argument.map(parse) {
        Some(Ok(argument)) => (argument, true),
        _ => (parse(&format!("{text}\n"))?, false),
    };
    let value = context.wait(engine.console(state.clone(), expression))??;
    Ok(context.ui.print_line(if wants_type { spell(value.ty()) } else { format!("{value:#}") })?)
}

/// A type, with a line for each attribute and each element of a tuple.
fn spell(ty: &Type) -> String {
    let enclose = |open: &str, parts: Vec<String>, close: &str| {
        let lines = parts.iter().map(|part| format!("    {},\n", part.replace('\n', "\n    ")));
        let gap = if parts.is_empty() { "" } else { "\n" };
        format!("{open}{gap}{}{close}", lines.collect::<String>())
    };
    match ty {
        Type::Dynamic => "dynamic".to_owned(),
        Type::Bool | Type::Number | Type::String => ty.keyword().to_owned(),
        Type::List(it) | Type::Set(it) | Type::Map(it) => match spell(it) {
            inner if inner.contains('\n') => {
                enclose(&format!("{}(", ty.keyword()), vec![inner], ")")
            }
            inner => format!("{}({inner})", ty.keyword()),
        },
        Type::Tuple(elements) => enclose("tuple([", elements.iter().map(spell).collect(), "])"),
        Type::Object(attributes) => {
            let parts = attributes.iter().map(|(name, ty)| format!("{name}: {}", spell(ty)));
            enclose("object({", parts.collect(), "})")
        }
    }
}

/// One line, and more for as long as a bracket is open.
fn read_expression(context: &Context, interactive: bool) -> Option<String> {
    let (mut text, mut open) = (String::new(), 0);
    loop {
        if interactive {
            context.ui.print(if text.is_empty() { "> " } else { ". " }).ok()?;
        }
        let Some(line) = context.ui.read_line() else {
            return Some(text).filter(|text| !text.is_empty() && !context.ui.stop.is_cancelled());
        };
        open += brackets_opened(&line);
        text += &line;
        text.push('\n');
        if open <= 0 {
            return Some(text);
        }
    }
}

/// How many more brackets a line opens than it closes, outside strings and comments.
fn brackets_opened(line: &str) -> i64 {
    let (mut open, mut quoted, mut characters) = (0, false, line.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' if quoted => drop(characters.next()),
            _ if quoted => {}
            '#' => break,
            '/' if characters.peek() == Some(&'/') => break,
            '(' | '[' | '{' => open += 1,
            ')' | ']' | '}' => open -= 1,
            _ => {}
        }
    }
    open
}

#[cfg(test)]
mod tests {
    use super::brackets_opened;

    #[test]
    fn only_brackets_of_the_syntax_keep_an_expression_open() {
        assert_eq!(brackets_opened("merge({ a = [1],"), 2);
        assert_eq!(brackets_opened(r#"upper("(\"[") # ("#), 0);
        assert_eq!(brackets_opened("}) // {"), -2);
    }
}

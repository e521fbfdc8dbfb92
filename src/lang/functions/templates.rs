//! `templatefile` and `templatestring`, and the limits on their calling each other.

use std::cell::Cell;

use super::call::{Call, Failure, Function, MAPPING, Result, STRING, failed, function, wrong};
use super::file_log::logged;
use super::files;
use crate::diag::Source;
use crate::value::{Type, Value, is_identifier};

const MAX_DEPTH: usize = 64;
/// How many templates may be rendered inside one. Depth alone would allow 2^64.
const MAX_NESTED: usize = 20_000;

thread_local! {
    /// How deep this thread is in templates, and how many more the outermost may still render.
    static NESTING: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("templatefile", [STRING, MAPPING], Type::Dynamic, |call| {
            let file = logged(call, "file", || files::marked(call, files::read_text(call)?))?;
            let rendered = file.as_str().map(|text| render(call, call.str(0), text)).transpose()?;
            Ok(rendered.unwrap_or(Value::DYNAMIC).with_marks(file.marks()))
        })
        .may_give_null(),
        function("templatestring", [STRING, MAPPING], Type::Dynamic, |call| {
            render(call, "<template>", call.str(0))
        })
        .may_give_null(),
    ]
}

fn render(call: &Call, name: &str, text: &str) -> Result {
    let names = call[1].as_entries().map(|entries| entries.keys()).unwrap_or_default();
    if let Some(name) = names.iter().find(|name| !is_identifier(name)) {
        return Err(wrong(1, "A template cannot refer to a variable of this name").because(name));
    }
    let _level = Level::enter()?;
    let rendered = call.templates.render(Source::new(name, text), &call[1]);
    // Once the count is spent every level fails, so that `try` cannot make a result of it.
    if NESTING.get().1 == 0 {
        return Err(too_many());
    }
    rendered.map_err(|problems| {
        let first = problems.errors().next().map(ToString::to_string);
        wrong(0, "The template failed").because(first.unwrap_or_default())
    })
}

/// One template being rendered.
struct Level;

impl Level {
    /// Too deep is an ordinary error. Both arms of a conditional are evaluated, so a template that
    /// calls itself under one always gets this deep, in the arm that is thrown away.
    fn enter() -> Result<Self> {
        NESTING.set(match NESTING.get() {
            (0, _) => (1, MAX_NESTED + 1),
            (_, 0) => return Err(too_many()),
            (MAX_DEPTH.., _) => {
                return Err(failed(format!("Templates nest over {MAX_DEPTH} deep")));
            }
            (depth, left) => (depth + 1, left - 1),
        });
        Ok(Self)
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        let (depth, left) = NESTING.get();
        NESTING.set((depth - 1, left));
    }
}

fn too_many() -> Failure {
    failed(format!("One template may render {MAX_NESTED} others at most"))
}

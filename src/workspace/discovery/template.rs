//! Fills in the placeholders of a Repository's rule for one folder.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// What the placeholders stand for.
#[derive(Clone, Copy)]
pub struct Placeholders<'a> {
    /// The folder's path from the top of the repository, which is `.` itself.
    pub path: &'a str,
    pub variant: Option<&'a str>,
}

impl Placeholders<'_> {
    /// Fills in every text of `template`. The error is a sentence.
    pub fn fill(self, template: &Value) -> Result<Value, String> {
        Ok(match template {
            Value::String(text) => self.fill_text(text)?.into(),
            Value::Array(items) => {
                items.iter().map(|it| self.fill(it)).collect::<Result<_, _>>()?
            }
            Value::Object(fields) => {
                let field =
                    |(name, it): (&String, _)| Ok::<_, String>((name.clone(), self.fill(it)?));
                fields.iter().map(field).collect::<Result<_, _>>()?
            }
            other => other.clone(),
        })
    }

    /// A misspelt placeholder is an error, because it might give many folders one state.
    pub fn fill_text(self, text: &str) -> Result<String, String> {
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{\{\{|\{\{([^{}]*)\}\}").expect("it is valid"));
        let (mut filled, mut done) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            filled += &text[done..found.get_match().start()];
            filled += found.get(1).map_or(Ok("{{"), |name| self.value_of(name.as_str().trim()))?;
            done = found.get_match().end();
        }
        Ok(filled + &text[done..])
    }

    fn value_of(&self, name: &str) -> Result<&str, String> {
        let index =
            name.strip_prefix("path[").and_then(|it| it.strip_suffix(']')?.parse::<i64>().ok());
        let part = |index: i64| match usize::try_from(index) {
            Ok(index) => self.path.split('/').nth(index),
            Err(_) => self.path.rsplit('/').nth(usize::try_from(-(index + 1)).ok()?),
        };
        let (value, lack) = match (name, index) {
            ("path", _) => (Some(self.path), ""),
            ("path.basename", _) => (part(-1), ""),
            ("variant", _) => (self.variant, "the rule has no `each`"),
            (_, Some(index)) => (part(index), "the path has no such part"),
            _ => (
                None,
                "the placeholders are {{path}}, {{path.basename}}, {{path[N]}} and {{variant}}, and \
                 {{{{ stands for {{",
            ),
        };
        value.ok_or_else(|| format!("The rule has {{{{{name}}}}}, but {lack}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_stand_for_the_path_and_its_parts() {
        let folder = Placeholders { path: "live/prod/{{path}}", variant: Some("eu") };
        for (text, filled) in [
            ("{{path}}.tfstate", Ok("live/prod/{{path}}.tfstate")),
            ("{{ path[1] }}-{{path[-3]}}-{{variant}}", Ok("prod-live-eu")),
            ("{{{{path}} ${a} {b}", Ok("{{path}} ${a} {b}")),
            ("{{path[3]}}", Err("The rule has {{path[3]}}, but the path has no such part")),
            ("{{path[-9223372036854775808]}}", Err("no such part")),
            ("{{dir}}", Err("the placeholders are")),
        ] {
            match (folder.fill_text(text), filled) {
                (Err(error), Err(part)) => assert!(error.contains(part), "{error}"),
                (found, filled) => assert_eq!(found.as_deref().ok(), filled.ok(), "{text}"),
            }
        }
    }
}

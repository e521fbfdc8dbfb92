//! The loose, literal-only syntax of the CLI configuration, which also covers the lock file.
//!
//! It is HCL's first edition, which the parser for modules refuses: keys may be quoted, blocks
//! nest on one line, a block is the same as an object, and JSON is a special case.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::diag::{Diagnostic, Source, Span};
use crate::sandbox::{self, SourceDir};

const MAX_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 32;

/// `name = value`. The block `a "b" { ... }` is read as `a = { b = { ... } }`.
pub struct Item {
    pub name: String,
    pub span: Span,
    value: Literal,
}

enum Literal {
    Text(String),
    List(Vec<Literal>),
    Object(Vec<Item>),
}

/// The items of a file, or `None` if there is no such file.
pub fn read(path: &Path, confine: Option<&SourceDir>) -> Result<Option<Vec<Item>>, Diagnostic> {
    let unreadable = |why: String| {
        Diagnostic::error(format!("Cannot read {}", path.display())).detail(format!("{why}."))
    };
    let mut text = String::new();
    match sandbox::open(path, confine)
        .and_then(|it| it.take(MAX_BYTES + 1).read_to_string(&mut text))
    {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(unreadable(error.to_string())),
        Ok(size) if size as u64 > MAX_BYTES => {
            Err(unreadable(format!("It is over the limit of {} MiB", MAX_BYTES >> 20)))
        }
        Ok(_) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            parse(&Source::new(name, text)).map(Some)
        }
    }
}

pub fn parse(source: &Arc<Source>) -> Result<Vec<Item>, Diagnostic> {
    let mut parser = Parser { source, rest: source.text.trim_start_matches('\u{feff}') };
    let items = if parser.eat('{') { parser.object(1)? } else { parser.items(0)? };
    if parser.peek().is_some() { Err(parser.expected("a name")) } else { Ok(items) }
}

impl Item {
    pub fn text(&self) -> Result<&str, Diagnostic> {
        match &self.value {
            Literal::Text(text) => Ok(text),
            _ => Err(self.invalid("It must be a string.")),
        }
    }

    pub fn texts(&self) -> Result<Vec<&str>, Diagnostic> {
        let invalid = || self.invalid("It must be a list of strings.");
        let Literal::List(list) = &self.value else { return Err(invalid()) };
        let texts = list.iter().map(|element| match element {
            Literal::Text(text) => Ok(text.as_str()),
            _ => Err(invalid()),
        });
        texts.collect()
    }

    pub fn items(&self) -> Result<&[Item], Diagnostic> {
        match &self.value {
            Literal::Object(items) => Ok(items),
            _ => Err(self.invalid("It must be a block.")),
        }
    }

    pub fn get(&self, name: &str) -> Result<Option<&Item>, Diagnostic> {
        Ok(self.items()?.iter().find(|item| item.name == name))
    }

    pub fn required(&self, name: &str) -> Result<&Item, Diagnostic> {
        self.get(name)?.ok_or_else(|| self.invalid(format!("It needs \"{name}\".")))
    }

    pub fn invalid(&self, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(format!("Invalid \"{}\"", self.name)).detail(detail).at(&self.span)
    }
}

struct Parser<'a> {
    source: &'a Arc<Source>,
    rest: &'a str,
}

impl Parser<'_> {
    fn items(&mut self, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let mut items = Vec::new();
        while !matches!(self.peek(), None | Some('}')) {
            items.push(self.item(depth)?);
            self.eat(',');
        }
        Ok(items)
    }

    fn item(&mut self, depth: usize) -> Result<Item, Diagnostic> {
        self.check_depth(depth)?;
        let start = self.offset();
        let name = self.word("a name")?;
        let span = Span::new(self.source, start..self.offset());
        let value = if self.eat('=') || self.eat(':') || self.peek() == Some('{') {
            self.literal(depth)?
        } else {
            Literal::Object(vec![self.item(depth + 1)?])
        };
        Ok(Item { name, span, value })
    }

    fn literal(&mut self, depth: usize) -> Result<Literal, Diagnostic> {
        self.check_depth(depth)?;
        if self.eat('{') {
            return self.object(depth + 1).map(Literal::Object);
        }
        if !self.eat('[') {
            return self.word("a value").map(Literal::Text);
        }
        let mut list = Vec::new();
        while !self.eat(']') {
            list.push(self.literal(depth + 1)?);
            if !self.eat(',') && self.peek() != Some(']') {
                return Err(self.expected("a comma or ]"));
            }
        }
        Ok(Literal::List(list))
    }

    fn object(&mut self, depth: usize) -> Result<Vec<Item>, Diagnostic> {
        let items = self.items(depth)?;
        if self.eat('}') { Ok(items) } else { Err(self.expected("}")) }
    }

    /// A quoted string, or a bare name, number or boolean.
    fn word(&mut self, role: &str) -> Result<String, Diagnostic> {
        let (word, length) = if self.peek() == Some('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            (strings.next().and_then(Result::ok), strings.byte_offset())
        } else {
            let ends = |c: char| !c.is_alphanumeric() && !"_-.".contains(c);
            let length = self.rest.find(ends).unwrap_or(self.rest.len());
            ((length > 0).then(|| self.rest[..length].to_owned()), length)
        };
        let word = word.ok_or_else(|| self.expected(role))?;
        self.rest = &self.rest[length..];
        Ok(word)
    }

    fn eat(&mut self, sign: char) -> bool {
        let found = self.peek() == Some(sign);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    /// Moves past spaces and comments, and tells what comes next.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if let Some((_, rest)) =
                self.rest.strip_prefix("/*").and_then(|it| it.split_once("*/"))
            {
                self.rest = rest;
            } else {
                return self.rest.chars().next();
            }
        }
    }

    fn offset(&self) -> usize {
        self.source.text.len() - self.rest.len()
    }

    fn check_depth(&self, depth: usize) -> Result<(), Diagnostic> {
        match depth > MAX_DEPTH {
            true => Err(self.expected(&format!("at most {MAX_DEPTH} levels of nesting"))),
            false => Ok(()),
        }
    }

    /// Names the place without quoting it, since the line may hold a token.
    fn expected(&self, what: &str) -> Diagnostic {
        let place = Span::new(self.source, self.offset()..self.offset());
        Diagnostic::error(format!("Invalid syntax at {place}")).detail(format!("Expected {what}."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(text: &str) -> String {
        fn show(literal: &Literal) -> String {
            match literal {
                Literal::Text(text) => text.clone(),
                Literal::List(list) => {
                    format!("[{}]", list.iter().map(show).collect::<Vec<_>>().join(" "))
                }
                Literal::Object(items) => {
                    let items = items.iter().map(|it| format!("{}={}", it.name, show(&it.value)));
                    format!("{{{}}}", items.collect::<Vec<_>>().join(" "))
                }
            }
        }
        match parse(&Source::new("rc", text)) {
            Ok(items) => show(&Literal::Object(items)),
            Err(error) => format!("{}: {}", error.summary, error.detail),
        }
    }

    #[test]
    fn blocks_objects_and_json_read_alike() {
        for text in [
            r#"a "b/c" { d = ["e", "f",] g = true }"#,
            r#"a = { "b/c" = { d = ["e", "f"], g = true } }"#,
            r#"{"a": {"b/c": {"d": ["e", "f"], "g": true}}}"#,
            "\u{feff}# 설정\r\na \"b/c\" { // x\r\n d = [\"e\", /* y */ \"f\"]\r\n g = true\r\n}\r\n",
        ] {
            assert_eq!(outline(text), "{a={b/c={d=[e f] g=true}}}", "{text}");
        }
    }

    #[test]
    fn mistakes_are_located() {
        assert_eq!(outline("a {\n b = \"c"), "Invalid syntax at rc:2:6: Expected a value.");
        assert_eq!(outline("a {"), "Invalid syntax at rc:1:4: Expected }.");
        assert_eq!(outline("a = 1 }"), "Invalid syntax at rc:1:7: Expected a name.");
        for nested in [format!("a = {}", "[".repeat(100_000)), "a ".repeat(100_000)] {
            assert!(outline(&nested).contains("levels of nesting"));
        }
    }
}

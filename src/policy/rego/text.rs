//! A Rego file as words, and edits to it.
//!
//! The crate takes policies only as text, so that is where its differences from OPA are mended.

use std::ops::Range;

use regorus::Source;
use regorus::unstable::{Lexer, RuleBody, Token, TokenKind};

use super::one_line;

/// The parser tries each bracket in several ways, so its time multiplies with each level.
const MAX_BRACKETS: usize = 12;

/// Some bytes of a file, and the text that takes their place.
pub type Edit = (Range<usize>, String);

pub struct Word {
    /// A string's include its quotes.
    pub bytes: Range<usize>,
    /// How many pairs of brackets are around it.
    pub depth: usize,
}

impl Word {
    /// The place for an insertion just after the word.
    pub fn after(&self) -> Range<usize> {
        self.bytes.end..self.bytes.end
    }
}

pub fn words(source: &Source) -> Result<Vec<Word>, String> {
    let (mut lexer, mut words, mut depth) = (Lexer::new(source), Vec::new(), 0_usize);
    loop {
        let Token(kind, span) = lexer.next_token().map_err(one_line)?;
        let (mut bytes, outer) = (span.start as usize..span.end as usize, depth);
        match (kind, span.text()) {
            (TokenKind::Eof, _) => return Ok(words),
            (TokenKind::String | TokenKind::RawString, _) => bytes = bytes.start - 1..bytes.end + 1,
            (TokenKind::Symbol, "(" | "[" | "{") => depth += 1,
            (TokenKind::Symbol, ")" | "]" | "}") => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_BRACKETS {
            let why = format!("brackets are nested more than {MAX_BRACKETS} deep");
            return Err(one_line(span.error(&why)));
        }
        words.push(Word { bytes, depth: depth.min(outer) });
    }
}

/// The words that start between two bytes.
pub fn within(words: &[Word], start: u32, end: u32) -> &[Word] {
    let index = |at: u32| words.partition_point(|it| it.bytes.start < at as usize);
    &words[index(start)..index(end)]
}

/// A body of one statement may go without braces.
pub fn has_braces(body: &RuleBody) -> bool {
    body.query.stmts.first().is_some_and(|it| body.query.span.start < it.span.start)
}

/// The edits must not overlap.
pub fn edited(mut text: String, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    edits.into_iter().rev().for_each(|(bytes, new)| text.replace_range(bytes, &new));
    text
}

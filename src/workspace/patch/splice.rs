//! Changes to a text that leave its comments, layout and line ends as they are.

use std::ops::Range;
use std::sync::Arc;

use crate::diag::{Diagnostics, Source, Span};
use crate::lang::{Body, Expr};

const INDENT: &str = "  ";

/// Puts `text` in the place of what `span` covers.
#[derive(Clone, PartialEq)]
pub(super) struct Splice {
    pub span: Span,
    pub text: String,
}

/// Something that holds entries: an object, a tuple, a block or a file.
pub(super) struct Listing {
    kind: Kind,
    /// It ends with the closing bracket, or with the file.
    whole: Span,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Object,
    Tuple,
    Block,
    File,
}

struct Entry {
    key: Option<Range<usize>>,
    value: Range<usize>,
}

impl Splice {
    /// Further lines of `text` are indented as the line that `span` starts in.
    pub fn replacing(span: &Span, text: &str) -> Self {
        let source = span.source();
        let text = lines(source, text, indent_at(&source.text, span.range().start));
        Self::at(source, trimmed(span), text)
    }

    /// Leaves the lines of `text` as they are.
    pub fn verbatim(span: &Span, text: &str) -> Self {
        Self::at(span.source(), trimmed(span), text)
    }

    /// Removes a block, with the blank line before it.
    pub fn removing_block(whole: &Span) -> Self {
        let (source, range) = (whole.source(), trimmed(whole));
        let Some(mut lines) = own_lines(&source.text, range.clone()) else {
            return Self::at(source, range, "");
        };
        let above = line_start(&source.text, lines.start.saturating_sub(1));
        if source.text[above..lines.start].trim().is_empty() {
            lines.start = above;
        }
        Self::at(source, lines, "")
    }

    fn at(source: &Arc<Source>, range: Range<usize>, text: impl Into<String>) -> Self {
        Self { span: Span::new(source, range), text: text.into() }
    }
}

/// `text` with `splices` made. It is `None` if two of them contradict each other.
pub(super) fn apply(text: &str, mut splices: Vec<&Splice>) -> Option<String> {
    splices.sort_by_key(|it| (it.span.range().start, it.span.range().end));
    splices.dedup();
    let (mut result, mut done) = (String::new(), 0);
    for splice in splices {
        let range = splice.span.range();
        if range.start < done && !splice.text.is_empty() {
            return None;
        }
        result += text.get(done..range.start.max(done))?;
        result += &splice.text;
        done = done.max(range.end);
    }
    Some(result + text.get(done..)?)
}

impl Listing {
    pub fn of_object(object: &Expr, items: &[(Expr, Expr)]) -> Self {
        let entries = items.iter().map(|(key, value)| Entry::new(Some(key.span()), value.span()));
        Self { kind: Kind::Object, whole: object.span().clone(), entries: entries.collect() }
    }

    /// The elements of a tuple, or the arguments of a call.
    pub fn of_items(whole: &Expr, items: &[Expr]) -> Self {
        let entries = items.iter().map(|it| Entry::new(None, it.span())).collect();
        Self { kind: Kind::Tuple, whole: whole.span().clone(), entries }
    }

    /// The arguments of a block or a file, as it was parsed.
    pub fn of_arguments(body: &Body) -> Self {
        let content = body.content(|_| None, &mut Diagnostics::new());
        let entries =
            content.attributes.iter().map(|it| Entry::new(Some(&it.name_span), it.expr.span()));
        let source = body.span().source();
        let (kind, whole) = match body.whole() {
            Some(whole) if source.name.ends_with(".json") => (Kind::Object, whole.clone()),
            Some(whole) => (Kind::Block, whole.clone()),
            None => (Kind::File, Span::new(source, 0..source.text.len())),
        };
        Self { kind, whole, entries: entries.collect() }
    }

    /// Has additions follow the block `whole`, and not the last argument.
    pub fn after_block(mut self, whole: Option<&Span>) -> Self {
        self.entries.extend(whole.map(|it| Entry::new(None, it)));
        self
    }

    pub fn source(&self) -> &Arc<Source> {
        self.whole.source()
    }

    /// Adds `key = value` after the last entry, and keeps a column of equals signs straight.
    pub fn add_entry(&self, key: &str, value: &str) -> Vec<Splice> {
        if self.is_json() {
            return self.add(&[format!("{key}: {value}")]);
        }
        let run = self.entries.len().checked_sub(1).filter(|_| !value.contains('\n'));
        let run = run.map_or(&[][..], |last| self.aligned_with(last));
        let width = run.iter().map(|it| self.key_width(it)).fold(key.chars().count(), usize::max);
        let mut splices = self.add(&[format!("{key:width$} = {value}")]);
        splices.extend(run.iter().filter_map(|it| self.align(it, width)));
        splices
    }

    /// Adds entries as they are written. One that starts with a line break gets a blank line before it.
    pub fn add(&self, entries: &[String]) -> Vec<Splice> {
        let (source, text) = (self.source(), &self.source().text);
        let at = |place: usize, added: String| Splice::at(source, place..place, added);
        let outer = indent_at(text, self.whole.range().start);
        let inner = format!("{outer}{INDENT}");
        let needs_commas = self.kind == Kind::Tuple || self.is_json();
        let close = trimmed(&self.whole).end.saturating_sub(1);
        let expanded =
            |added: &str| lines(source, &format!("\n{added}"), &inner) + newline(source) + outer;
        let Some(last) = self.entries.last() else {
            let added = entries.join(if needs_commas { ",\n" } else { "\n" });
            let added = added.trim_start_matches('\n');
            let open = text[..text.floor_char_boundary(close)].trim_end().len();
            return vec![match self.kind {
                Kind::File if text.is_empty() || text.ends_with('\n') => {
                    at(text.len(), lines(source, &format!("{added}\n"), ""))
                }
                Kind::File => at(text.len(), lines(source, &format!("\n{added}"), "")),
                _ if starts_line(text, close) => {
                    at(line_end(text, open), lines(source, &format!("\n{added}"), &inner))
                }
                Kind::Tuple => at(close, lines(source, &entries.join(", "), outer)),
                Kind::Object if !added.contains('\n') => {
                    Splice::at(source, open..close, format!(" {added} "))
                }
                Kind::Object | Kind::Block => Splice::at(source, open..close, expanded(added)),
            }];
        };
        let (start, end) = (last.start(), last.value.end);
        if starts_line(text, start) && ends_line(text, end) || self.kind == Kind::File {
            let has_comma = after_comma(text, end).is_some();
            let added = entries.join(if needs_commas || has_comma { ",\n" } else { "\n" });
            let added = format!("\n{added}{}", if has_comma { "," } else { "" });
            let comma = (needs_commas && !has_comma).then(|| at(end, ",".into()));
            let added = at(line_end(text, end), lines(source, &added, indent_at(text, start)));
            comma.into_iter().chain([added]).collect()
        } else if self.kind == Kind::Block {
            // A block on one line may hold only one argument.
            let before = text[..start].trim_end().len()..start;
            let after = text[..text.floor_char_boundary(close)].trim_end().len()..close;
            let opening = Splice::at(source, before, format!("{}{inner}", newline(source)));
            vec![opening, Splice::at(source, after, expanded(&entries.join("\n")))]
        } else {
            vec![at(
                end,
                lines(source, &format!(", {}", entries.join(", ")), indent_at(text, start)),
            )]
        }
    }

    /// Removes the entry at `index`, with a comment that follows it on its line.
    pub fn remove(&self, index: usize) -> Vec<Splice> {
        let (source, text, entry) = (self.source(), &self.source().text, &self.entries[index]);
        let cut = |range| Splice::at(source, range, "");
        let (start, end) = (entry.start(), entry.value.end);
        let previous = index.checked_sub(1).map(|it| self.entries[it].value.end);
        let Some(lines) = own_lines(text, start..end) else {
            let whole = trimmed(&self.whole);
            return vec![cut(match (previous, self.entries.get(index + 1)) {
                (_, Some(next)) => start..next.start(),
                (Some(previous), None) => previous..end,
                (None, None) => whole.start + 1..whole.end.saturating_sub(1),
            })];
        };
        let mut splices = vec![cut(lines)];
        if self.is_json() && after_comma(text, end).is_none() {
            splices.extend(previous.and_then(|it| after_comma(text, it)).map(|it| cut(it - 1..it)));
        }
        let others = || self.aligned_with(index).iter().filter(|it| it.start() != start);
        let width = others().map(|it| self.key_width(it)).max().unwrap_or(0);
        splices.extend(others().filter_map(|it| self.align(it, width)));
        splices
    }

    /// The entries on the lines around the one at `index`, if their equals signs form a column.
    fn aligned_with(&self, index: usize) -> &[Entry] {
        let text = &self.source().text;
        let line = |it: &Entry| {
            let is_short = it.key.is_some() && !text[it.start()..it.value.end].contains('\n');
            own_lines(text, it.start()..it.value.end).filter(|_| is_short)
        };
        let adjoin =
            |a: &Entry, b: &Entry| line(a).zip(line(b)).is_some_and(|(a, b)| a.end == b.start);
        let entry = &self.entries[index];
        let mut runs = self.entries.chunk_by(adjoin);
        let run =
            runs.find(|run| run.iter().any(|it| it.start() == entry.start())).unwrap_or_default();
        let width = run.iter().map(|it| self.key_width(it)).max().unwrap_or(0);
        let is_aligned = run.iter().all(|it| line(it).is_some() && self.align(it, width).is_none());
        if is_aligned { run } else { &[] }
    }

    /// Moves an entry's equals sign to follow a key of this width, unless it is there already.
    fn align(&self, entry: &Entry, width: usize) -> Option<Splice> {
        let gap = entry.key.as_ref()?.end..entry.value.start;
        let wanted = format!("{} = ", " ".repeat(width - self.key_width(entry)));
        (self.source().text.get(gap.clone()) != Some(&wanted))
            .then(|| Splice::at(self.source(), gap, wanted))
    }

    fn key_width(&self, entry: &Entry) -> usize {
        entry.key.clone().map_or(0, |key| self.source().text[key].chars().count())
    }

    fn is_json(&self) -> bool {
        self.source().name.ends_with(".json")
    }
}

impl Entry {
    fn new(key: Option<&Span>, value: &Span) -> Self {
        Self { key: key.map(Span::range), value: trimmed(value) }
    }

    fn start(&self) -> usize {
        self.key.as_ref().unwrap_or(&self.value).start
    }
}

/// The line break that ends a heredoc is no part of what is replaced.
fn trimmed(span: &Span) -> Range<usize> {
    span.range().start..span.range().start + span.text().trim_end().len()
}

fn newline(source: &Source) -> &'static str {
    if source.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) {
        "\r\n"
    } else {
        "\n"
    }
}

/// `text` with the file's line breaks, and `indent` before each further line that is not empty.
fn lines(source: &Source, text: &str, indent: &str) -> String {
    let line = |(at, line): (usize, &str)| {
        if at == 0 || line.is_empty() { line.to_owned() } else { format!("{indent}{line}") }
    };
    Vec::from_iter(text.split('\n').enumerate().map(line)).join(newline(source))
}

/// A byte-order mark comes before the first line.
fn line_start(text: &str, at: usize) -> usize {
    let first = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    text[..text.floor_char_boundary(at)].rfind('\n').map_or(first.min(at), |it| it + 1)
}

/// Where the line's break starts, or the text ends.
fn line_end(text: &str, at: usize) -> usize {
    at + text[at..].lines().next().unwrap_or_default().len()
}

fn indent_at(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn starts_line(text: &str, at: usize) -> bool {
    text.get(line_start(text, at)..at).is_some_and(|it| it.trim().is_empty())
}

/// Whether at most a comma and a comment follow on the line.
fn ends_line(text: &str, at: usize) -> bool {
    let rest = text[after_comma(text, at).unwrap_or(at)..line_end(text, at)].trim();
    let is_comment = rest.starts_with("/*") && rest.find("*/") == Some(rest.len() - 2);
    rest.is_empty() || rest.starts_with('#') || rest.starts_with("//") || is_comment
}

fn after_comma(text: &str, at: usize) -> Option<usize> {
    Some(text.len() - text[at..].trim_start_matches([' ', '\t']).strip_prefix(',')?.len())
}

/// The whole lines of `range`, if it has them to itself.
fn own_lines(text: &str, range: Range<usize>) -> Option<Range<usize>> {
    let end = text[range.end..].find('\n').map_or(text.len(), |it| range.end + it + 1);
    (starts_line(text, range.start) && ends_line(text, range.end))
        .then(|| line_start(text, range.start)..end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::parse_file;

    /// Edits the value of the file's first argument, or else its first block, or else the file.
    #[track_caller]
    fn check(name: &str, text: &str, edit: impl Fn(&Listing) -> Vec<Splice>, expected: &str) {
        let body = parse_file(&Source::new(name, text)).unwrap();
        let content = body.content(|_| None, &mut Diagnostics::new());
        let value = content.attributes.first().map(|it| &it.expr);
        let object = value.and_then(|it| Some(Listing::of_object(it, it.as_map()?)));
        let tuple = value.and_then(|it| Some(Listing::of_items(it, it.as_list()?)));
        let body = content.blocks.first().map_or(&body, |it| &it.body);
        let splices = edit(&object.or(tuple).unwrap_or(Listing::of_arguments(body)));
        assert_eq!(apply(text, splices.iter().collect()).unwrap(), expected);
    }

    #[test]
    fn an_entry_is_added_in_the_layout_of_its_neighbours() {
        for (text, expected) in [
            ("t = {}", "t = { new = 1 }"),
            ("t = { a = 0 } # 끝", "t = { a = 0, new = 1 } # 끝"),
            ("t = {\n  a = 0 # 하나\n}\n", "t = {\n  a   = 0 # 하나\n  new = 1\n}\n"),
            ("t = {\r\n\tlong = 0,\r\n}", "t = {\r\n\tlong = 0,\r\n\tnew  = 1,\r\n}"),
            ("t = {\n  a=0\n}", "t = {\n  a=0\n  new = 1\n}"),
            ("t = {\n  # None yet.\n}", "t = {\n  # None yet.\n  new = 1\n}"),
            ("b {}\n", "b {\n  new = 1\n}\n"),
            ("b { a = 0 }\n", "b {\n  a = 0\n  new = 1\n}\n"),
            ("b {\n  a = <<E\nx\nE\n}\n", "b {\n  a = <<E\nx\nE\n  new = 1\n}\n"),
            ("\u{feff}a = 0", "\u{feff}a   = 0\nnew = 1"),
            ("# Empty.\n", "# Empty.\nnew = 1\n"),
        ] {
            check("a.tf", text, |it| it.add_entry("new", "1"), expected);
        }
        let add = |it: &Listing| it.add_entry("\"new\"", "1");
        check("a.json", "{\n  \"a\": 0\n}", add, "{\n  \"a\": 0,\n  \"new\": 1\n}");
        check("a.tf", "t = [\n  0\n]", |it| it.add(&["1".into()]), "t = [\n  0,\n  1\n]");
    }

    #[test]
    fn an_entry_is_removed_with_its_comma() {
        for (text, index, expected) in [
            ("t = { a = 0 }", 0, "t = {}"),
            ("t = { a = 0, b = 1 }", 0, "t = { b = 1 }"),
            ("t = [0, 1]", 1, "t = [0]"),
            (
                "t = {\r\n  a    = 0 # 남음\r\n  long = 1 # Goes.\r\n}",
                1,
                "t = {\r\n  a = 0 # 남음\r\n}",
            ),
        ] {
            check("a.tf", text, |it| it.remove(index), expected);
        }
        check("a.json", "{\n\"a\": 0,\n\"b\": 1\n}", |it| it.remove(1), "{\n\"a\": 0\n}");
    }
}

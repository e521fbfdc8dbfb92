//! Draws a [`Diff`] as indented lines, with a sign in the margin of each that changes.

use std::fmt::Display;

use anstyle::{AnsiColor, Style as Ink};

use super::Style;
use super::diff::{Diff, Shape, Sign};
use crate::addr::{Mode, Resource};
use crate::value::quote;

pub(super) const BOLD: Ink = Ink::new().bold();
const FAINT: Ink = Ink::new().dimmed();

/// They tell the reader which object this is, so they are shown even when unchanged.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

pub(super) struct Page {
    pub text: String,
    style: Style,
    /// Shows what is unchanged, instead of counting it.
    pub everything: bool,
}

/// How the line that a value starts on is to end, and how its last one is.
#[derive(Clone, Copy, Default)]
struct Ending {
    forces_replacement: bool,
    to_null: bool,
}

impl Page {
    pub fn new(style: Style) -> Self {
        Self { text: String::new(), style, everything: false }
    }

    pub fn inked(&self, ink: Ink, text: impl Display) -> String {
        match self.style {
            Style::Plain => text.to_string(),
            Style::Colour => format!("{ink}{text}{ink:#}"),
        }
    }

    /// `+`, `-/+` and the like, each character in its colour.
    pub fn symbol(&self, symbol: &str) -> String {
        let inked = symbol.chars().map(|c| match c {
            '+' => self.inked(AnsiColor::Green.on_default(), c),
            '-' | '.' => self.inked(AnsiColor::Red.on_default(), c),
            '~' => self.inked(AnsiColor::Yellow.on_default(), c),
            '<' | '=' => self.inked(AnsiColor::Cyan.on_default(), c),
            _ => c.to_string(),
        });
        inked.collect()
    }

    pub fn line(&mut self, text: impl Display) {
        self.text += &format!("{text}\n");
    }

    /// Starts a line whose text stands `depth` levels in, with `symbol` before it.
    pub fn margin(&mut self, depth: usize, symbol: &str) {
        if depth > 0 {
            let gap = " ".repeat(4 * depth - 1 - symbol.len());
            self.text += &format!("{gap}{} ", self.symbol(symbol));
        }
    }

    pub fn resource(&mut self, depth: usize, symbol: &str, resource: &Resource, diff: &Diff) {
        let keyword =
            if resource.mode == Mode::Managed { "resource" } else { resource.mode.name() };
        self.margin(depth, symbol);
        self.text += &format!("{keyword} {} {} ", quote(&resource.ty), quote(&resource.name));
        self.value(depth, diff, false);
    }

    /// Lines of `name = value`, with the equals signs under each other.
    pub fn assignments<'a>(
        &mut self,
        depth: usize,
        all: impl Iterator<Item = &'a (String, Diff)> + Clone,
        nulls: bool,
    ) {
        let width = all.clone().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(80);
        for (name, diff) in all {
            self.margin(depth, symbol(diff.sign));
            self.text += &format!("{name:width$} = ");
            self.value(depth, diff, nulls && diff.sign == Sign::Remove);
        }
    }

    /// Ends the line that has been started.
    fn value(&mut self, depth: usize, diff: &Diff, to_null: bool) {
        self.element(depth, diff, Ending { to_null, ..Ending::default() }, "");
    }

    fn element(&mut self, depth: usize, diff: &Diff, mut ending: Ending, comma: &str) {
        ending.forces_replacement = diff.forces_replacement;
        self.shape(depth, diff, &mut ending);
        if ending.to_null {
            self.text += &self.inked(FAINT, " -> null");
        }
        self.text += comma;
        self.end_line(&mut ending);
    }

    fn end_line(&mut self, ending: &mut Ending) {
        if std::mem::take(&mut ending.forces_replacement) {
            self.text += &self.inked(AnsiColor::Red.on_default(), " # forces replacement");
        }
        self.text.push('\n');
    }

    fn shape(&mut self, depth: usize, diff: &Diff, ending: &mut Ending) {
        let (open, close, empty) = match &diff.shape {
            Shape::Word(word) => return self.text += word,
            Shape::Becomes(before, after) => {
                self.shape(depth, before, ending);
                self.text += &self.inked(AnsiColor::Yellow.on_default(), " -> ");
                return self.shape(depth, after, ending);
            }
            Shape::Lines(_) => ("<<-EOT", "EOT", false),
            Shape::Json(inner) if diff.sign == Sign::Change && inner.sign == Sign::Same => {
                ("jsonencode( # only whitespace or the order of keys changes", ")", false)
            }
            Shape::Json(_) => ("jsonencode(", ")", false),
            Shape::List(items) | Shape::Set(items) => ("[", "]", items.is_empty()),
            Shape::Map(entries) | Shape::Object(entries) => ("{", "}", entries.is_empty()),
            Shape::Block { attributes, blocks } => ("{", "}", attributes.len() + blocks.len() == 0),
            Shape::Opaque(_) => ("{", "}", false),
        };
        self.text += open;
        if !empty {
            self.end_line(ending);
            self.inside(depth + 1, diff);
            self.margin(depth, "");
        }
        self.text += close;
    }

    fn inside(&mut self, depth: usize, diff: &Diff) {
        let changed = diff.sign == Sign::Change;
        let all = self.everything || !changed;
        let shown = |diff: &Diff| all || diff.sign != Sign::Same;
        match &diff.shape {
            Shape::Word(_) | Shape::Becomes(..) => {}
            Shape::Opaque(why) => self.remark(depth, why),
            Shape::Lines(lines) => {
                for (sign, line) in lines {
                    if *sign != Sign::Same || !line.is_empty() {
                        self.margin(depth, symbol(*sign));
                    }
                    self.line(line);
                }
            }
            Shape::Json(inner) => {
                self.margin(depth, if inner.sign == Sign::Change { "~" } else { "" });
                self.value(depth, inner, false);
            }
            Shape::List(items) => {
                let near = |at: usize| items[at.saturating_sub(1)..].iter().take(2 + at.min(1));
                self.items(depth, items, |at| near(at).any(shown));
            }
            Shape::Set(items) => {
                let (kept, hidden): (Vec<_>, Vec<_>) = items.iter().partition(|it| shown(it));
                kept.iter().for_each(|item| self.item(depth, item));
                self.count(depth, hidden.len(), "element");
            }
            Shape::Map(entries) | Shape::Object(entries) => {
                let is_map = matches!(diff.shape, Shape::Map(_));
                let kept =
                    entries.iter().filter(|(name, it)| shown(it) || name == "id" || name == "name");
                let hidden = entries.len() - kept.clone().count();
                self.assignments(depth, kept, changed);
                self.count(depth, hidden, if is_map { "element" } else { "attribute" });
            }
            Shape::Block { attributes, blocks } => self.block(depth, attributes, blocks),
        }
    }

    fn block(&mut self, depth: usize, attributes: &[(String, Diff)], blocks: &[(String, Diff)]) {
        let everything = self.everything;
        let shown = |diff: &Diff| everything || diff.sign != Sign::Same;
        let kept =
            attributes.iter().filter(|(name, it)| shown(it) || IDENTIFYING.contains(&&**name));
        let hidden = attributes.len() - kept.clone().count();
        self.assignments(depth, kept, true);
        self.count(depth, hidden, "attribute");

        let (kept, hidden): (Vec<_>, Vec<_>) = blocks.iter().partition(|(_, diff)| shown(diff));
        for (at, (header, diff)) in kept.iter().enumerate() {
            if at > 0 || !attributes.is_empty() {
                self.line("");
            }
            self.margin(depth, symbol(diff.sign));
            self.text += &format!("{header} ");
            self.value(depth, diff, false);
        }
        if !hidden.is_empty() && attributes.len() + kept.len() > 0 {
            self.line("");
        }
        self.count(depth, hidden.len(), "block");
    }

    fn items(&mut self, depth: usize, items: &[Diff], shown: impl Fn(usize) -> bool) {
        let mut hidden = 0;
        for (at, item) in items.iter().enumerate() {
            if shown(at) {
                self.count(depth, std::mem::take(&mut hidden), "element");
                self.item(depth, item);
            } else {
                hidden += 1;
            }
        }
        self.count(depth, hidden, "element");
    }

    fn item(&mut self, depth: usize, item: &Diff) {
        self.margin(depth, symbol(item.sign));
        self.element(depth, item, Ending::default(), ",");
    }

    fn count(&mut self, depth: usize, hidden: usize, noun: &str) {
        match hidden {
            0 => {}
            1 => self.remark(depth, &format!("(1 unchanged {noun} hidden)")),
            _ => self.remark(depth, &format!("({hidden} unchanged {noun}s hidden)")),
        }
    }

    fn remark(&mut self, depth: usize, text: &str) {
        self.margin(depth, "");
        self.line(self.inked(FAINT, format_args!("# {text}")));
    }
}

fn symbol(sign: Sign) -> &'static str {
    match sign {
        Sign::Same => "",
        Sign::Add => "+",
        Sign::Remove => "-",
        Sign::Change => "~",
    }
}

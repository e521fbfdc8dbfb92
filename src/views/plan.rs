//! A kept plan's text, taken apart into its changes.
//!
//! It goes by the text, because every release has kept that, and because it is what `approve` shows.
//! A value cannot pass for a heading, since its lines are always indented further.

/// What a plan does to one object. The most harmful comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Destroy,
    Replace,
    Forget,
    Update,
    Create,
    /// An import or a move, which changes only the state.
    Record,
    Read,
}

pub struct Change<'a> {
    pub address: &'a str,
    /// The rest of its headline, such as `must be replaced`.
    pub phrase: &'a str,
    pub action: Action,
    /// The notes under the headline, and the diff.
    pub lines: Vec<&'a str>,
}

/// A part of the text that has no actions, such as the outputs.
pub struct Section<'a> {
    pub heading: &'a str,
    pub lines: Vec<&'a str>,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    pub sections: Vec<Section<'a>>,
}

/// The starts of the headings under which the changes stand.
const ACTIONS: [&str; 2] = ["Furrow will perform", "No edit asks for"];
/// The starts of the headings that only repeat what the changes say.
const SUMMARIES: [&str; 2] = ["The symbols in this plan", "Plan:"];

impl<'a> Plan<'a> {
    pub fn read(text: &'a str) -> Self {
        let mut sections = Vec::<Section<'a>>::new();
        for line in text.lines() {
            let is_heading = line.starts_with(|c: char| c.is_alphabetic() || c == '(');
            match sections.last_mut() {
                Some(section) if !is_heading => section.lines.push(line),
                _ => sections.push(Section { heading: line, lines: Vec::new() }),
            }
        }
        let mut plan = Self::default();
        for mut section in sections {
            let is_one_of =
                |starts: &[&str]| starts.iter().any(|it| section.heading.starts_with(it));
            if is_one_of(&ACTIONS) {
                let is_headline =
                    |line: &str| line.starts_with("  # ") && !line.starts_with("  # (");
                let blocks = section.lines.chunk_by(|_, next| !is_headline(next));
                plan.changes.extend(blocks.filter(|it| is_headline(it[0])).map(Change::read));
            } else if !is_one_of(&SUMMARIES) {
                section.lines = trimmed(&section.lines).to_vec();
                plan.sections.push(section);
            }
        }
        plan
    }
}

impl<'a> Change<'a> {
    fn read(block: &[&'a str]) -> Self {
        let (address, phrase) = split_address(&block[0]["  # ".len()..]);
        let lines = trimmed(&block[1..]).to_vec();
        let opening = lines.iter().find(|line| !line.starts_with("  # ("));
        let action = match opening.and_then(|line| line.split_whitespace().next()) {
            Some("-") => Action::Destroy,
            Some(".") => Action::Forget,
            Some("~") => Action::Update,
            Some("+") => Action::Create,
            Some("resource" | "data") => Action::Record,
            Some("<=") => Action::Read,
            // What cannot be told, as at the end of a plan that is cut short, is shown among the first.
            _ => Action::Replace,
        };
        Self { address, phrase: phrase.trim_start(), action, lines }
    }
}

impl Action {
    pub fn destroys(self) -> bool {
        self <= Self::Replace
    }
}

/// Each line of a diff with its symbol, such as `+` or `#`. A line of a heredoc has one only in its
/// margin, because its text may start with a dash.
pub fn with_symbols<'a>(
    lines: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let mut heredoc = None;
    lines.map(move |line| {
        let indent = line.len() - line.trim_start_matches(' ').len();
        heredoc.take_if(|margin| indent < *margin && !line.is_empty());
        let word = line.split_whitespace().next().unwrap_or_default();
        let symbol = if heredoc.is_none_or(|margin| margin == indent) { word } else { "" };
        if heredoc.is_none() && line.contains("<<-EOT") {
            // Texts start at multiples of four, and a symbol stands two columns before its text.
            heredoc = Some(indent.next_multiple_of(4) + 2);
        }
        (symbol, line)
    })
}

/// The address at the start of `line`, and what follows it. A key may hold any character.
pub fn split_address(line: &str) -> (&str, &str) {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let end = line.find(|c| {
        let ends = !is_quoted && matches!(c, ' ' | ':');
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    });
    line.split_at(end.unwrap_or(line.len()))
}

fn trimmed<'l, 'a>(lines: &'l [&'a str]) -> &'l [&'a str] {
    let start = lines.iter().take_while(|it| it.is_empty()).count();
    let end = lines.iter().rposition(|it| !it.is_empty()).map_or(start, |at| at + 1);
    &lines[start..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"The symbols in this plan:
  + create

Furrow will perform the following actions:

  # a.b["x \" will be created"] will be destroyed
  # (because for_each no longer has it)
  - resource "a" "b" {
      - text = <<-EOT
            # a.fake will be created
            Plan: nothing
        EOT

    }

  # a.c must be replaced
-/+ resource "a" "c" {}

No edit asks for these actions, which applying this plan performs:

  # a.old has moved to a.new
    resource "a" "new" {}

Plan: 1 to add, 0 to change, 2 to destroy.

Changes to Outputs:
  + n = 1

Changed outside Furrow since the last apply:

  # a.c has changed
  ~ resource "a" "c" {}

(The plan is too long to keep, and ends here.)
"#;

    #[test]
    fn each_change_is_found_once_and_no_value_passes_for_one() {
        let plan = Plan::read(TEXT);
        let changes =
            plan.changes.iter().map(|it| (it.address, it.phrase, it.action, it.lines.len()));
        assert_eq!(
            Vec::from_iter(changes),
            [
                (r#"a.b["x \" will be created"]"#, "will be destroyed", Action::Destroy, 8),
                ("a.c", "must be replaced", Action::Replace, 1),
                ("a.old", "has moved to a.new", Action::Record, 1),
            ]
        );
        let sections = plan.sections.iter().map(|it| (&it.heading[..10], it.lines.len()));
        assert_eq!(
            Vec::from_iter(sections),
            [("Changes to", 1), ("Changed ou", 2), ("(The plan ", 0)]
        );
    }

    #[test]
    fn a_text_that_ends_anywhere_is_read() {
        let counts = (0..TEXT.len()).map(|end| Plan::read(&TEXT[..end]).changes.len());
        assert_eq!(counts.max(), Some(3));
    }

    #[test]
    fn a_dash_in_a_heredoc_is_no_symbol() {
        let lines = [
            "      ~ a = <<-EOT",
            "            - kept",
            "",
            "          - - gone",
            "        EOT",
            "      - b = 1",
        ];
        let symbols = with_symbols(lines.into_iter()).map(|(symbol, _)| symbol);
        assert_eq!(Vec::from_iter(symbols), ["~", "", "", "-", "EOT", "-"]);
    }
}

//! Puts text that a pull request's author can choose into Markdown, where it stays text.

use super::text::harmless;

/// More than the markup of a block and the remark on a cut, without the fences.
const FRAME: usize = 200;

/// Lines for a block of code that is highlighted as a diff.
pub struct Diff(String);

impl Diff {
    /// Moves each line's sign to its start, where the highlighting looks for it. Every other line is
    /// indented, because GitLab takes one that starts with a slash for a command.
    pub fn new(text: &str) -> Self {
        let line = |line: &str| {
            let (indent, rest) = line.split_at(line.len() - line.trim_start_matches(' ').len());
            match rest.split_once(' ') {
                Some((sign @ ("+" | "-" | "-/+" | "+/-"), rest)) => {
                    format!("{sign}{indent} {rest}\n")
                }
                Some(("~", rest)) => format!("!{indent} {rest}\n"),
                _ if line.starts_with(['/', '`', '>', '<']) => format!(" {line}\n"),
                _ => format!("{line}\n"),
            }
        };
        Self(harmless(text).lines().map(line).collect())
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The whole text between fences that nothing in it can close.
    pub fn fenced(&self) -> String {
        format!("{0}diff\n{1}{0}\n", self.fence(), self.0)
    }

    /// A block that opens on a click, in at most `room` bytes. `elsewhere` is a short sentence that
    /// says where to find the lines that do not fit.
    pub fn folded(&self, room: usize, elsewhere: &str) -> String {
        let (text, fence) = (&self.0, self.fence());
        let Some(room) = room.checked_sub(FRAME + 2 * fence.len()) else { return String::new() };
        let end = text[..text.floor_char_boundary(room)].rfind('\n').map_or(0, |at| at + 1);
        let (shown, rest) = text.split_at(end);
        let cut = match rest.lines().count() {
            0 => String::new(),
            lines => format!("\n**{lines} more lines** do not fit in a comment. {elsewhere}\n"),
        };
        format!(
            "\n<details><summary>Details</summary>\n\n{fence}diff\n{shown}{fence}\n\n</details>\n{cut}"
        )
    }

    fn fence(&self) -> String {
        let backticks = self.0.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        "`".repeat(3.max(backticks + 1))
    }
}

/// Adds each diff, folded, to the part at its position, in `room` bytes for all of them.
pub fn append_folded(
    parts: &mut [String],
    mut diffs: Vec<(usize, Diff)>,
    mut room: usize,
    elsewhere: &str,
) {
    diffs.retain(|(_, diff)| diff.size() > 0);
    // The short ones go first, so that what they leave over goes to the long ones.
    diffs.sort_by_key(|(_, diff)| diff.size());
    for (done, (at, diff)) in diffs.iter().enumerate() {
        let folded = diff.folded(room / (diffs.len() - done), elsewhere);
        room -= folded.len();
        parts[*at] += &folded;
    }
}

/// `text` on one line, with nothing in it that is markup.
pub fn plain(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " ,.".contains(c);
    text.chars().map(|c| if is_plain(c) { c } else { ' ' }).collect()
}

/// A name as code, which also fits in a table's cell.
pub fn code(name: &str) -> String {
    format!("`{}`", harmless(name).replace(['`', '|', '\n', '\t', '\\', '<'], "?"))
}

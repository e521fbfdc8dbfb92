//! Plans as a comment on a pull request.

use super::terminal::harmless;

/// GitHub takes 65,536 characters. These are bytes, and leave room for a line of the user's own.
const MAX_COMMENT: usize = 64_000;
/// More than the markup of a section and the remark on a cut, without the fences.
const FRAME: usize = 200;

/// One Workspace's plan.
pub struct Section {
    /// A Kubernetes name, which has no backtick.
    pub name: String,
    pub summary: String,
    /// Empty for none.
    pub text: String,
}

/// Every section's heading, and as much of each text as fits.
pub fn comment(sections: &[Section]) -> String {
    let headings = sections.iter().map(|it| format!("### `{}`: {}\n", it.name, plain(&it.summary)));
    let mut parts: Vec<String> = headings.collect();
    let mut room = MAX_COMMENT.saturating_sub(parts.iter().map(|part| part.len() + 1).sum());
    let mut texts: Vec<_> = sections.iter().map(|it| as_diff(&it.text)).enumerate().collect();
    texts.retain(|(_, text)| !text.is_empty());
    // The short ones first, so that what they leave over goes to the long ones.
    texts.sort_by_key(|(_, text)| text.len());
    for (done, (at, text)) in texts.iter().enumerate() {
        let folded = fold(text, room / (texts.len() - done));
        room -= folded.len();
        parts[*at] += &folded;
    }
    parts.join("\n")
}

/// `text` in a block that opens on a click, in at most `room` bytes.
fn fold(text: &str, room: usize) -> String {
    let backticks = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(backticks + 1));
    let Some(room) = room.checked_sub(FRAME + 2 * fence.len()) else { return String::new() };
    let end = text[..text.floor_char_boundary(room)].rfind('\n').map_or(0, |at| at + 1);
    let (shown, rest) = text.split_at(end);
    let cut = match rest.lines().count() {
        0 => String::new(),
        lines => {
            format!("\n**{lines} more lines** do not fit in a comment. `-o text` has them all.\n")
        }
    };
    format!(
        "\n<details><summary>Details</summary>\n\n{fence}diff\n{shown}{fence}\n\n</details>\n{cut}"
    )
}

/// Moves each line's sign to its start, where the highlighting of a diff looks for it.
fn as_diff(text: &str) -> String {
    let line = |line: &str| {
        let (indent, rest) = line.split_at(line.len() - line.trim_start_matches(' ').len());
        match rest.split_once(' ') {
            Some((sign @ ("+" | "-" | "-/+" | "+/-"), rest)) => format!("{sign}{indent} {rest}\n"),
            Some(("~", rest)) => format!("!{indent} {rest}\n"),
            _ => format!("{line}\n"),
        }
    };
    harmless(text).lines().map(line).collect()
}

/// `text` on one line, with nothing in it that is markup.
fn plain(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " ,.".contains(c);
    text.chars().map(|c| if is_plain(c) { c } else { ' ' }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(name: &str, text: &str) -> Section {
        Section { name: name.into(), summary: "1 to add".into(), text: text.into() }
    }

    #[test]
    fn no_text_can_close_its_fence() {
        insta::assert_snapshot!(comment(&[section("a/b", "  + x = <<EOT\n````\n  ~ y\n")]), @r"
        ### `a/b`: 1 to add

        <details><summary>Details</summary>

        `````diff
        +   x = <<EOT
        ````
        !   y
        `````

        </details>
        ");
    }

    #[test]
    fn a_long_plan_is_cut_and_leaves_room_for_a_short_one() {
        let (long, backticks) = ("  + 한글\n".repeat(50_000), "`".repeat(70_000));
        let sections =
            [section("long", &long), section("odd", &backticks), section("short", "end")];
        let comment = comment(&sections);
        assert!((MAX_COMMENT / 3..=MAX_COMMENT).contains(&comment.len()), "{}", comment.len());
        assert!(comment.contains("more lines** do not fit") && comment.contains("diff\nend\n"));
    }
}

//! Plans as a comment on a pull request.

use crate::workspace::markdown::{Diff, append_folded, plain};

/// GitHub takes 65,536 characters. These are bytes, and leave room for a line of the user's own.
const MAX_COMMENT: usize = 64_000;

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
    let room = MAX_COMMENT.saturating_sub(parts.iter().map(|part| part.len() + 1).sum());
    let diffs = sections.iter().map(|it| Diff::new(&it.text)).enumerate().collect();
    append_folded(&mut parts, diffs, room, "`-o text` has them all.");
    parts.join("\n")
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

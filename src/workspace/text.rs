//! Keeps the texts in a status, an Event or a log short.

/// The first few of `items`, with commas between them.
pub fn listed(mut items: impl Iterator<Item = String>) -> String {
    let first = items.by_ref().take(5).collect::<Vec<_>>().join(", ");
    if items.next().is_some() { first + " and more" } else { first }
}

/// `text`, cut to at most `limit` bytes.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit - 3)])
}

//! Keeps the texts that people read short and harmless.

/// The first few of `items`, with commas between them.
pub fn listed(mut items: impl Iterator<Item = String>) -> String {
    let first = items.by_ref().take(5).collect::<Vec<_>>().join(", ");
    if items.next().is_some() { first + " and more" } else { first }
}

/// `1 change`, or `2 changes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text`, cut to at most `limit` bytes.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(limit - 3)])
}

/// `text` with all that could steer a terminal spelt out. To drop it would hide that it is there.
pub fn harmless(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |c| c.escape_default().to_string())
}

/// Has `spell` write each character that [`harmless`] would escape.
pub fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || c.is_control() && !matches!(c, '\n' | '\t') {
            escaped += &spell(c);
        } else {
            escaped.push(c);
        }
    }
    escaped
}

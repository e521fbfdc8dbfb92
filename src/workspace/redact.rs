//! Takes secrets out of text that is about to be shown.
//!
//! Marks keep a value out of the engine's own messages. This is for where marks cannot follow: a
//! provider that quotes its input, a command that prints its environment, a key in an address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use aho_corasick::AhoCorasick;
use aho_corasick::AhoCorasickKind::ContiguousNFA;

use crate::api::Failure;
use crate::state::{Attributes, State};
use crate::value::{Marks, Value, json};

pub(super) const MASK: &str = "(sensitive)";
/// Anything shorter is masked only between quotes, or it would riddle every message.
const SHORTEST_WORD: usize = 4;
/// Anything shorter is masked only as a whole word.
const SHORTEST_PART: usize = 8;
/// Anything longer is looked for by itself, as the finder takes far more memory than its texts.
const LONGEST_IN_FINDER: usize = 1024;

/// Clones share what they learn, so a secret is masked everywhere from the moment it is known.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Mutex<Texts>>);

#[derive(Clone, Default)]
struct Texts {
    /// Each text to mask, in lower case, with the marks that say why.
    texts: BTreeMap<String, Marks>,
    /// Finds the short ones in one pass. It is built when first needed.
    finder: OnceLock<AhoCorasick>,
}

impl Redactor {
    /// Learns a text from a Secret, and the parts that a module is likely to take from it.
    pub fn add(&self, text: &str) {
        self.add_text(text, Marks::SECRET);
        if text.trim_start().starts_with(['{', '['])
            && let Ok(value) = json::decode_plain(text)
        {
            self.add_value(&value, Marks::SECRET);
        } else {
            // The strings of a .tfvars file, or of a value in HCL's syntax.
            for string in text.split('"').skip(1).step_by(2) {
                self.add_text(string, Marks::SECRET);
            }
        }
    }

    /// Learns the marked parts of `value`, to all of which `marks` apply as well.
    pub fn add_value(&self, value: &Value, marks: Marks) {
        if !(marks | value.deep_marks()).hides() {
            return;
        }
        let marks = marks | value.marks();
        if let Some(text) = value.as_str() {
            self.add_text(text, marks);
        } else if let Some(number) = value.as_number() {
            self.add_text(&number.to_string(), marks);
        }
        if marks.contains(Marks::SECRET) {
            for key in value.as_entries().iter().flat_map(|entries| entries.keys()) {
                self.texts().insert(&format!("[{key:?}]"), marks);
            }
        }
        value.children().iter().for_each(|child| self.add_value(child, marks));
    }

    /// Learns the attributes that `state` calls sensitive.
    pub fn add_state(&self, state: &State) {
        for entry in state.objects().filter(|entry| !entry.object.sensitive.is_empty()) {
            if let Attributes::Json(attributes) = &entry.object.attributes
                && let Ok(value) = json::decode_plain(attributes.as_str())
            {
                let parts = entry.object.sensitive.iter().filter_map(|path| value.at(path));
                parts.for_each(|part| self.add_value(part, Marks::SENSITIVE));
            }
        }
    }

    pub fn text(&self, text: &str) -> String {
        let mut places = self.places(text, Marks::all());
        places.sort_by_key(|place| place.start);
        let (mut shown, mut done) = (String::new(), 0);
        for place in places {
            if place.start >= done {
                shown += &text[done..place.start];
                shown += MASK;
            }
            done = done.max(place.end);
        }
        shown + &text[done..]
    }

    /// Masks the keys of an address. Its names are the module's own, and hide nothing.
    pub fn address(&self, address: impl ToString) -> String {
        let address = address.to_string();
        let (names, keys) = address.split_at(address.find('[').unwrap_or(address.len()));
        format!("{names}{}", self.text(keys))
    }

    /// Whether `text` holds something that has one of `marks`.
    pub fn finds(&self, text: &str, marks: Marks) -> bool {
        !self.places(text, marks).is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.texts().texts.is_empty()
    }

    /// Learns one secret as it is, without looking for parts in it.
    pub fn add_whole(&self, secret: &str) {
        self.texts().add_whole(secret, Marks::SECRET);
    }

    /// A redactor that knows what this one knows now, and keeps to itself what it learns later.
    pub fn detached(&self) -> Self {
        Self(Arc::new(Mutex::new(self.texts().clone())))
    }

    /// Masks the message of a failure.
    pub fn failure(&self, failure: Failure) -> Failure {
        failure.reworded(|message| self.text(message))
    }

    fn add_text(&self, text: &str, marks: Marks) {
        for part in text.lines().chain(text.split(',')).chain([text]) {
            self.texts().add_whole(part.trim(), marks);
        }
    }

    fn places(&self, text: &str, marks: Marks) -> Vec<Range<usize>> {
        self.texts().places(text, marks)
    }

    fn texts(&self) -> MutexGuard<'_, Texts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Texts {
    fn add_whole(&mut self, text: &str, marks: Marks) {
        let quoted = format!("{text:?}");
        if text.len() >= SHORTEST_WORD {
            self.insert(text, marks);
            self.insert(&quoted[1..quoted.len() - 1], marks);
        } else if !text.is_empty() {
            self.insert(&quoted, marks);
        }
    }

    fn insert(&mut self, text: &str, marks: Marks) {
        *self.texts.entry(text.to_ascii_lowercase()).or_insert(marks) |= marks;
        self.finder.take();
    }

    fn places(&self, text: &str, marks: Marks) -> Vec<Range<usize>> {
        let text = text.to_ascii_lowercase();
        let joins = |at: usize| {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at..].starts_with(char::is_alphanumeric)
        };
        let build = || {
            let short = self.texts.keys().filter(|it| it.len() <= LONGEST_IN_FINDER);
            let finder = AhoCorasick::builder().kind(Some(ContiguousNFA)).build(short);
            finder.expect("the texts fit in memory already")
        };
        let short = self.finder.get_or_init(build).find_overlapping_iter(&text);
        let long =
            self.texts.keys().filter(|it| (LONGEST_IN_FINDER + 1..=text.len()).contains(&it.len()));
        let long = long.flat_map(|it| text.match_indices(it)).map(|(at, it)| at..at + it.len());
        (short.map(|found| found.range()).chain(long))
            .filter(|it| self.texts[&text[it.clone()]].intersects(marks))
            .filter(|it| it.len() >= SHORTEST_PART || !(joins(it.start) || joins(it.end)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(secret: &str, text: &str, expected: &str) {
        let redactor = Redactor::default();
        redactor.add(secret);
        assert_eq!(redactor.text(text).replace(MASK, "#"), expected);
    }

    #[test]
    fn a_secret_is_masked_in_the_forms_that_messages_give_it() {
        check("correct-horse\n", "xCORRECT-HORSEx 비밀", "x#x 비밀");
        check("say \"when\"", r#"got "say \"when\"""#, r##"got "#""##);
        check(&"long".repeat(300), &format!("<{}>", "long".repeat(300)), "<#>");
        check("first line\nsecond line", "> second line", "> #");
        check("password = \"hunter2\"\n", "wrong password hunter2", "wrong password #");
        check("alice,carol", r#"user["carol"]"#, r##"user["#"]"##);
        check(r#"{"db": "hunter2"}"#, r#"a["db"]: hunter2"#, "a#: #");
    }

    #[test]
    fn a_short_secret_leaves_other_words_alone() {
        check("prod", "prod-vpc produces", "#-vpc produces");
        check("1", r#"main.tf:1: got "1""#, "main.tf:1: got #");
        check("", "anything", "anything");
    }

    #[test]
    fn only_the_keys_of_an_address_are_masked() {
        let redactor = Redactor::default();
        redactor.add("main");
        assert_eq!(redactor.address(r#"aws_vpc.main["main"]"#), r#"aws_vpc.main["(sensitive)"]"#);
    }

    #[test]
    fn a_sensitive_value_is_masked_but_is_no_secret() {
        let redactor = Redactor::default();
        let hidden = Value::string("hunter2").with_marks(Marks::SENSITIVE);
        redactor.add_value(&Value::tuple([hidden, Value::string("plain")]), Marks::empty());
        assert_eq!(redactor.text("hunter2 plain"), "(sensitive) plain");
        assert!(!redactor.finds("hunter2", Marks::SECRET));
    }
}

//! What the user sees and is asked. Results go to standard output, and all else to standard error.
//!
//! Whoever can edit a Workspace chooses much of this text, so it is made [`harmless`] on the way.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use serde::Serialize;
use serde_json::Value;

use super::{Error, Result};
use crate::workspace::text::escape;
pub use crate::workspace::text::harmless;

/// The `-o` of a command whose result can be given as data.
#[derive(clap::Args)]
pub struct Output {
    /// Print data for programs, in place of text
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn print(self, data: &impl Serialize) -> Result {
        print_exactly(self.render(data)?)
    }

    pub fn render(self, data: &impl Serialize) -> Result<String> {
        match self {
            Self::Json => {
                let json = serde_json::to_string_pretty(data).map_err(Error::new)?;
                // Such characters can only be inside strings.
                Ok(escape(&json, |c| format!("\\u{:04x}", u32::from(c))) + "\n")
            }
            Self::Yaml => {
                let blocks = !has_leading_tab(&serde_json::to_value(data).map_err(Error::new)?);
                let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX, prefer_block_scalars: blocks };
                serde_saphyr::to_string_with_options(data, options).map_err(Error::new)
            }
        }
    }
}

/// kubectl cannot read a block of text that begins with a tab.
fn has_leading_tab(data: &Value) -> bool {
    match data {
        Value::String(text) => text.trim_start_matches('\n').starts_with('\t'),
        Value::Array(items) => items.iter().any(has_leading_tab),
        Value::Object(entries) => entries.values().any(has_leading_tab),
        _ => false,
    }
}

/// Writes a result.
pub fn print(text: impl AsRef<str>) -> Result {
    print_exactly(harmless(text.as_ref()))
}

/// Writes a result that is [`harmless`] already, but for our own colours.
pub fn print_exactly(text: impl AsRef<[u8]>) -> Result {
    let mut out = io::stdout().lock();
    out.write_all(text.as_ref()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::PipeClosed,
        _ => Error::new(format!("cannot write the result: {error}")),
    })
}

/// Says what has been done. The rest must be done too, whether or not anybody reads this.
pub fn say(line: impl Display) {
    print(format!("{line}\n")).ok();
}

pub fn note(line: impl Display) {
    writeln!(io::stderr(), "{}", harmless(&line.to_string())).ok();
}

pub fn warn(line: impl Display) {
    note(format_args!("Warning: {line}"));
}

/// Whether the answer to `question` is yes. The end of the input is an error.
pub fn confirm(question: &str) -> Result<bool> {
    write!(io::stderr(), "{} [y/N]: ", harmless(question)).ok();
    let answer = io::stdin().lines().next().and_then(|line| line.ok());
    if answer.is_none() || !io::stdin().is_terminal() {
        note("");
    }
    let answer = answer.ok_or(Error::new("there was no answer; --yes gives one in advance"))?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// `text` in `style`, if standard output takes colour.
pub fn painted(style: Style, text: &str) -> String {
    static COLOURS: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
    if *COLOURS { format!("{style}{text}{style:#}") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEERING: &str = "a\x1b[2J\rb\u{9b}\u{202e}\t한\r\n";

    #[test]
    fn what_steers_a_terminal_is_spelt_out() {
        assert_eq!(harmless(STEERING), "a\\u{1b}[2J\\rb\\u{9b}\\u{202e}\t한\n");
    }

    #[test]
    fn data_is_exact_and_has_no_control_characters() {
        for format in [Format::Json, Format::Yaml] {
            let text = format.render(&[STEERING]).unwrap();
            assert!(!text.contains(['\x1b', '\r', '\u{9b}']), "{text:?}");
            assert_eq!(serde_yaml::from_str::<[String; 1]>(&text).unwrap(), [STEERING]);
        }
    }
}

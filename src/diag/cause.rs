//! The cause of a failure of the machinery: words for people, and the error behind them.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

/// `Display` gives the words, and [`Error::source`] gives the original error, if there was one.
#[derive(Clone, Debug)]
pub struct Cause {
    words: String,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Cause {
    pub fn new(words: impl Into<String>, source: impl Error + Send + Sync + 'static) -> Self {
        Self { words: words.into(), source: Some(Arc::new(source)) }
    }
}

impl From<String> for Cause {
    fn from(words: String) -> Self {
        Self { words, source: None }
    }
}

impl From<&str> for Cause {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::new(error.to_string(), error)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl Error for Cause {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

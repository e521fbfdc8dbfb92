//! Character sets, by their IANA names, for `textencodebase64` and `textdecodebase64`.
//!
//! `encoding_rs` follows the web's rules, which take Latin-1 and ASCII for Windows-1252 and never
//! write UTF-16. Those cases are handled here.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The web knows these names, and OpenTofu does not.
const ONLY_ON_THE_WEB: [&str; 6] = ["utf8", "ascii", "gb2312", "sjis", "windows-31j", "tis-620"];

#[derive(Clone, Copy)]
pub(super) enum Charset {
    /// Each byte is the code point, up to this one.
    Direct(u8),
    /// Big-endian after a byte-order mark.
    Utf16,
    Web(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let is_code_page = name.starts_with("cp125") || name.starts_with("x-");
        if is_code_page || ONLY_ON_THE_WEB.contains(&&*name) {
            return None;
        }
        let name = web_name(&name);
        Some(match (&*name, Encoding::for_label_no_replacement(name.as_bytes())) {
            ("us-ascii" | "us" | "csascii" | "ansi_x3.4-1968", _) => Self::Direct(0x7f),
            ("utf-16" | "csutf16", _) => Self::Utf16,
            (_, Some(found)) if found == WINDOWS_1252 && name != "windows-1252" => {
                Self::Direct(0xff)
            }
            (_, found) => Self::Web(found?),
        })
    }

    /// `None` if the set lacks one of the characters.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        let utf16 = |order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order);
        match self {
            Self::Direct(last) => {
                text.chars().map(|it| u8::try_from(it).ok().filter(|it| *it <= last)).collect()
            }
            Self::Utf16 => Some([0xfe, 0xff].into_iter().chain(utf16(u16::to_be_bytes)).collect()),
            Self::Web(set) if set == UTF_16BE => Some(utf16(u16::to_be_bytes).collect()),
            Self::Web(set) if set == UTF_16LE => Some(utf16(u16::to_le_bytes).collect()),
            Self::Web(set) => {
                let (bytes, _, lossy) = set.encode(text);
                (!lossy).then(|| bytes.into_owned())
            }
        }
    }

    /// `None` if the bytes are not text in this set.
    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        let (set, start) = match self {
            Self::Direct(last) => {
                return bytes.iter().map(|it| (*it <= last).then_some(char::from(*it))).collect();
            }
            Self::Utf16 => Encoding::for_bom(bytes).unwrap_or((UTF_16BE, 0)),
            Self::Web(set) => (set, 0),
        };
        let text = set.decode_without_bom_handling_and_without_replacement(&bytes[start..])?;
        // The web fills the gaps in the Windows code pages with control characters.
        let gap = |it| set.name().starts_with("windows-") && ('\u{80}'..='\u{9f}').contains(&it);
        (!text.contains(gap)).then(|| text.into_owned())
    }
}

/// The web's name for one of IANA's aliases that it lacks.
fn web_name(name: &str) -> String {
    let prefixes = [
        ("cswindows", "windows-"),
        ("csiso8859", "iso-8859-"),
        ("csutf", "utf-"),
        ("csgb1", "gb1"),
    ];
    match name {
        "cp936" | "ms936" | "windows-936" | "csgbk" => "gbk".into(),
        "latin-9" => "iso-8859-15".into(),
        "cskoi8u" => "koi8-u".into(),
        _ => (prefixes
            .iter()
            .find_map(|(iana, web)| Some(format!("{web}{}", name.strip_prefix(iana)?))))
        .filter(|it| it != "windows-31j")
        .unwrap_or(name.into()),
    }
}

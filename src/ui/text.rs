//! Making users' text safe to show, and fitting it into a width.

use std::{borrow::Cow, fmt::Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const CUT_MARK: char = '…';

/// Whether a terminal would obey this character, or let it reorder the text around it.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with every active character spelt out.
pub fn inert(text: &str) -> Cow<'_, str> {
    inert_except(text, &[])
}

pub fn inert_except<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let is_spelt = |c: char| is_active(c) && !kept.contains(&c);
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(is_spelt) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        let _ = match c {
            _ if !is_spelt(c) => safe.write_char(c),
            '\n' | '\r' | '\t' => write!(safe, "{}", c.escape_default()),
            '\0'..='\x7f' => write!(safe, "\\x{:02x}", u32::from(c)),
            _ => write!(safe, "{}", c.escape_unicode()),
        };
    }
    safe.into()
}

/// The columns that inert text takes on a terminal.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// The text, cut with a mark if it is wider than `room`.
pub fn cut(text: &str, room: usize) -> Cow<'_, str> {
    if width(text) <= room {
        return text.into();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < room
    });
    let kept: String = fitting.collect();
    // The start of a job's number would read as another job's.
    let splits_a_number = text[kept.len()..].starts_with(|c: char| c.is_ascii_digit());
    let whole = Some(kept.trim_end_matches(|c: char| c.is_ascii_digit()))
        .filter(|rest| splits_a_number && rest.ends_with(' '));
    format!("{}{CUT_MARK}", whole.unwrap_or(&kept)).into()
}

/// A bar that is filled to this fraction.
pub fn bar(fraction: f64, length: usize) -> String {
    let filled =
        ((fraction * length as f64).round() as usize).clamp(usize::from(fraction >= 0.005), length);
    "█".repeat(filled) + &"░".repeat(length - filled)
}

//! Escapes text from users so that it is safe to show, and cuts text to a width.

use std::{borrow::Cow, fmt::Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const CUT_MARK: char = '…';

/// Whether this character can control a terminal, or change the direction of the text around it.
pub fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns the text on one line, with control characters escaped.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_except(text, &[])
}

pub fn escape_except<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let is_escaped = |c: char| is_active(c) && !kept.contains(&c);
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(is_escaped) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        let _ = match c {
            _ if !is_escaped(c) => safe.write_char(c),
            '\n' | '\r' | '\t' => write!(safe, "{}", c.escape_default()),
            '\0'..='\x7f' => write!(safe, "\\x{:02x}", u32::from(c)),
            _ => write!(safe, "{}", c.escape_unicode()),
        };
    }
    safe.into()
}

/// The number of terminal columns that escaped text takes.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// The text, cut with a mark if it is wider than `max_width`.
pub fn cut(text: &str, max_width: usize) -> Cow<'_, str> {
    if width(text) <= max_width {
        return text.into();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used < max_width
    });
    let kept: String = fitting.collect();
    // Do not cut inside a number: the first digits of a job's id look like the id of another job.
    let splits_a_number = text[kept.len()..].starts_with(|c: char| c.is_ascii_digit());
    let before_number = kept.trim_end_matches(|c: char| c.is_ascii_digit());
    let shown = if splits_a_number && before_number.ends_with(' ') {
        before_number
    } else {
        &kept
    };
    format!("{shown}{CUT_MARK}").into()
}

/// A bar that is filled to this fraction.
pub fn bar(fraction: f64, length: usize) -> String {
    let filled =
        ((fraction * length as f64).round() as usize).clamp(usize::from(fraction >= 0.005), length);
    "█".repeat(filled) + &"░".repeat(length - filled)
}

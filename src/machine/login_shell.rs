//! Command lines for another machine. `ssh` gives its command to the user's login shell as one
//! string, and bash, tcsh and fish each have their own rules for quoting.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStringExt,
};

use bstr::ByteSlice;

/// A line that any login shell runs as exactly these words.
pub fn command_line(words: &[OsString]) -> String {
    let mut script = OsString::from("exec ");
    script.push(sh_words(words));
    script_line(&script)
}

/// A line that makes any login shell run this script in `sh`. The script travels as letters, digits
/// and octal escapes, which mean the same between single quotes in every shell.
pub fn script_line(script: &OsStr) -> String {
    let escaped = for_printf(script, u8::is_ascii_alphanumeric);
    format!(r#"exec /bin/sh -c 'eval "$(printf %b "$1")"' sh '{escaped}'"#)
}

/// The text with octal escapes, which `printf %b` reads back, for all bytes that are not plain.
pub fn for_printf(text: &OsStr, is_plain: fn(&u8) -> bool) -> String {
    let mut escaped = String::new();
    for byte in text.as_encoded_bytes() {
        if is_plain(byte) {
            escaped.push(char::from(*byte));
        } else {
            escaped += &format!("\\0{byte:03o}");
        }
    }
    escaped
}

/// The words quoted for `sh`, with spaces between them.
pub fn sh_words(words: &[impl AsRef<OsStr>]) -> OsString {
    let mut text = Vec::new();
    for word in words {
        if !text.is_empty() {
            text.push(b' ');
        }
        text.push(b'\'');
        text.extend(word.as_ref().as_encoded_bytes().replace("'", r"'\''"));
        text.push(b'\'');
    }
    OsString::from_vec(text)
}

//! Makes text of what PBS's commands print, and removes every job's environment from it.
//!
//! No option of qstat leaves `Variable_List` out, and it has other users' variables too.

use itertools::Itertools;
use memchr::memchr;

use super::conditions;

const VARIABLES: &str = "Variable_List = ";
const ARGUMENTS: &str = "Submit_arguments = ";
pub const WORK_DIR: &str = "PBS_O_WORKDIR";
/// Ends a command line whose rest may set variables.
pub const CUT: &str = "-v ...";

pub fn clean(mut bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    // Lines that follow the variables, and are no attribute, may be more of their values.
    let mut is_after_variables = false;
    while !bytes.is_empty() {
        let (raw, rest) = split_line(bytes);
        bytes = rest;
        let line = decode(raw);
        let attribute = line.trim_start_matches(' ');
        let indent = &line[..line.len() - attribute.len()];
        let is_stray = !attribute.contains(" = ") && line != "\n";
        if let Some(list) = attribute.strip_prefix(VARIABLES) {
            text.extend([indent, VARIABLES, &kept_variables(list), "\n"]);
            is_after_variables = true;
        } else if let Some(head) = attribute.strip_prefix(ARGUMENTS).and_then(before_variables) {
            text.extend([indent, ARGUMENTS, head, CUT, "\n"]);
            is_after_variables = true;
        } else if !(is_after_variables && is_stray) {
            text += &line;
            is_after_variables = false;
        }
    }
    text
}

/// Splits off one line with its line feed. Without `-w`, a long value goes on in lines that start
/// with a tab. And the byte 0xCA is printed as `^` and a line feed.
fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let starts_with = |key: &str| bytes.trim_ascii_start().starts_with(key.as_bytes());
    let has_variables = || {
        starts_with(VARIABLES)
            || (starts_with(ARGUMENTS)
                && before_variables(&String::from_utf8_lossy(
                    &bytes[..memchr(b'\n', bytes).unwrap_or(0)],
                ))
                .is_some())
    };
    let mut end = 0;
    while let Some(offset) = memchr(b'\n', &bytes[end..]) {
        end += offset + 1;
        let (line, rest) = bytes.split_at(end);
        let is_escape =
            line.ends_with(b"^\n") && (has_variables() || matches!(rest, [b'^', 0xc0..=0xff, ..]));
        if !is_escape && (line == b"\n" || !rest.starts_with(b"\t")) {
            return (line, rest);
        }
    }
    (bytes, &[])
}

/// Version 23.06 prints each byte above 127 as `^` and that byte plus 64. Such pairs are turned back
/// where they form a character, so a `^` that the user wrote stays.
fn decode(line: &[u8]) -> std::borrow::Cow<'_, str> {
    if memchr::memchr2(b'^', b'\t', line).is_none() {
        return String::from_utf8_lossy(line);
    }
    let mut bytes = Vec::with_capacity(line.len());
    let mut rest = line;
    while let Some((first, after)) = rest.split_first() {
        let pairs = rest
            .chunks_exact(2)
            .take(4)
            .take_while(|pair| pair[0] == b'^');
        let escaped: Vec<u8> = pairs.map(|pair| pair[1].wrapping_sub(64)).collect();
        let letter = escaped.utf8_chunks().next();
        match letter.and_then(|chunk| chunk.valid().chars().next()) {
            Some(letter) if !letter.is_ascii() => {
                bytes.extend(&escaped[..letter.len_utf8()]);
                rest = &rest[2 * letter.len_utf8()..];
            }
            _ if rest.starts_with(b"\n\t") => rest = &rest[2..],
            _ => {
                // A line feed inside the line stands for a byte that is not UTF-8.
                bytes.push(if *first == b'\n' && !after.is_empty() {
                    0xca
                } else {
                    *first
                });
                rest = after;
            }
        }
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// The entries of a `Variable_List`, still with their backslashes.
fn entries(list: &str) -> impl Iterator<Item = &str> {
    let mut is_escaped = false;
    list.trim_end_matches('\n').split(move |letter| {
        let is_separator = letter == ',' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        is_separator
    })
}

fn entry<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    entries(list).find(|entry| {
        entry
            .strip_prefix(name)
            .is_some_and(|rest| rest.starts_with('='))
    })
}

fn kept_variables(list: &str) -> String {
    // A backslash at the end of the directory's name looks like an escape of the comma after it.
    let directory = entry(list, WORK_DIR).map(|entry| match entry.split_once("\\,PBS_O_") {
        Some((own, _)) => format!("{own}\\\\"),
        None => entry.into(),
    });
    let conditions = list
        .contains(conditions::VARIABLE)
        .then(|| entry(list, conditions::VARIABLE));
    directory
        .into_iter()
        .chain(conditions.flatten().map(String::from))
        .join(",")
}

/// The value of one of the variables that are kept.
pub fn variable(list: &str, name: &str) -> Option<String> {
    let mut letters = entry(list, name)?[name.len() + 1..].chars();
    let mut value = String::new();
    while let Some(letter) = letters.next() {
        value.push(match letter {
            '\\' => letters
                .next()
                .map_or('\\', |next| if next == 'n' { '\n' } else { next }),
            letter => letter,
        });
    }
    Some(value)
}

/// The start of a command line, up to a word such as `-v` or `-hvA=1`, if it has one.
fn before_variables(line: &str) -> Option<&str> {
    let mut options = line
        .match_indices('-')
        .map(|(at, _)| at)
        .filter(|at| *at == 0 || line[..*at].ends_with(' '));
    let is_variables = |at: &usize| {
        let switches = ['f', 'h', 'I', 'V', 'X', 'z'];
        line[at + 1..].trim_start_matches(switches).starts_with('v')
    };
    options.find(is_variables).map(|at| &line[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_a_variable_is_kept() {
        for secret in [
            &b"    Variable_List = A=secret,PBS_O_WORKDIR=/w,B=a\\,secret\n"[..],
            b"    Variable_List = PBS_O_WORKDIR=/w,A=1,\n\tB=secret\n",
            b"    Variable_List = PBS_O_WORKDIR=/w,F=() { a;\n secret; }\n",
            b"    Variable_List = PBS_O_WORKDIR=/w,A=^\n    job_state = secret\n",
            b"    Submit_arguments = -N a -hvA=secret a.sh\n",
            b"    Submit_arguments = -v A=^\nsecret\n",
            b"    Submit_arguments = -v A=^\nx = secret\n",
            b"    Variable_List = PBS_O_WORKDIR=/w\\,PBS_O_SYSTEM=secret\n",
        ] {
            let text = clean(&[secret, b"    project = p\n\n"].concat());
            assert!(!text.contains("secret"), "{text}");
            assert!(text.ends_with("\n    project = p\n\n"), "{text}");
        }
    }

    #[test]
    fn a_directory_is_read_as_it_was_named() {
        let text = clean(
            b"Variable_List = PBS_O_WORKDIR=/a\\,b \\\"\\\\n ^^\x03\xe9^^\x03^\xe9^\n^\xc0^&,A=1\n",
        );
        let list = text.strip_prefix(VARIABLES).unwrap();
        assert_eq!(
            variable(list, WORK_DIR).unwrap(),
            "/a,b \"\\n ^^\x03\u{fffd}^éʀ^&"
        );
    }
}

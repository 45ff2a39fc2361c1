//! Reads a TAB request in the form that each shell's script sends, and writes the reply in the form that it takes.

use super::{
    Shell,
    candidates::{Candidate, Offer},
};
use crate::ui::text::cut;

/// The variable in which tcsh passes the command line to a completion command.
pub const TCSH_LINE: &str = "COMMAND_LINE";

pub struct Request {
    /// The command line without its quotes. The last word, which may be empty, is the one to complete.
    pub words: Vec<String>,
    form: Form,
}

enum Form {
    /// zsh and fish: a value, a tab and a description on each line.
    Described,
    /// tcsh: values alone.
    Plain,
    /// bash replaces only what follows the last `:` or `=`, so it keeps the start of the word.
    Bash {
        kept: usize,
        listing_width: Option<usize>,
    },
}

impl Request {
    pub fn read(shell: Shell, arguments: Vec<String>) -> Option<Self> {
        match shell {
            Shell::Zsh | Shell::Fish => Some(Self {
                words: arguments,
                form: Form::Described,
            }),
            Shell::Tcsh => Some(Self {
                words: split(&std::env::var(TCSH_LINE).ok()?)?,
                form: Form::Plain,
            }),
            Shell::Bash => {
                let [line, replaced, kind, columns] = arguments.as_slice() else {
                    return None;
                };
                let words = split(line)?;
                let kept = words
                    .last()?
                    .strip_suffix(replaced.as_str())
                    .map_or(0, str::len);
                // bash cannot show descriptions. But for these values of COMP_TYPE it only lists the
                // matches and inserts their common prefix, so a description can be appended to each.
                let lists = matches!(kind.parse::<u8>(), Ok(b'?' | b'!' | b'@'));
                let listing_width = lists.then(|| columns.parse().unwrap_or(80));
                Some(Self {
                    words,
                    form: Form::Bash {
                        kept,
                        listing_width,
                    },
                })
            }
            Shell::Ksh => None,
        }
    }

    pub fn reply(&self, offer: &Offer) -> String {
        let candidates = match (offer, &self.form) {
            (Offer::Files, Form::Plain) => return String::new(),
            (Offer::Files, _) => return ":files\n".to_owned(),
            (Offer::Values(candidates), _) => candidates,
        };
        let widest = candidates
            .iter()
            .map(|candidate| candidate.value.len())
            .max()
            .unwrap_or(0);
        let line = |Candidate { value, description }: &Candidate| match self.form {
            Form::Described => format!("{value}\t{description}\n"),
            Form::Plain => format!("{value}\n"),
            Form::Bash {
                kept,
                listing_width,
            } => {
                let value = value.get(kept..).unwrap_or(value);
                match listing_width {
                    Some(width) if candidates.len() > 1 && !description.is_empty() => {
                        let column = widest.saturating_sub(kept);
                        let description = cut(description, width.saturating_sub(column + 6));
                        format!("{value:column$}  -- {description}\n")
                    }
                    _ => format!("{value}\n"),
                }
            }
        };
        candidates.iter().map(line).collect()
    }
}

/// Splits a line that ends at the cursor, perhaps inside a quote.
fn split(line: &str) -> Option<Vec<String>> {
    // The extra letter keeps an empty last word from vanishing.
    let mut words = ["x", "x'", "x\""]
        .iter()
        .find_map(|end| shlex::split(&format!("{line}{end}")))?;
    words.last_mut()?.pop();
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bash_reply(line: &str, replaced: &str, kind: u8, values: &[&str]) -> String {
        let arguments = [line, replaced, &kind.to_string(), "80"]
            .map(String::from)
            .to_vec();
        let candidate = |value: &&str| Candidate {
            value: (*value).to_owned(),
            description: "fit".to_owned(),
        };
        Request::read(Shell::Bash, arguments)
            .unwrap()
            .reply(&Offer::Values(values.iter().map(candidate).collect()))
    }

    #[test]
    fn a_line_may_end_in_a_space_or_inside_a_quote() {
        assert_eq!(split("jobs ls ").unwrap(), ["jobs", "ls", ""]);
        assert_eq!(
            split("jobs ls -n 'a b' -s \"ru").unwrap(),
            ["jobs", "ls", "-n", "a b", "-s", "ru"]
        );
    }

    #[test]
    fn bash_gets_only_the_part_that_it_replaces() {
        assert_eq!(
            bash_reply("jobs kill sge:1", "1", b'\t', &["sge:12"]),
            "12\n"
        );
        assert_eq!(
            bash_reply("jobs ls --state=", "", b'\t', &["--state=held"]),
            "held\n"
        );
    }

    #[test]
    fn bash_gets_descriptions_only_where_it_cannot_insert_them() {
        assert_eq!(
            bash_reply("jobs kill ", "", b'?', &["9", "12"]),
            "9   -- fit\n12  -- fit\n"
        );
        assert_eq!(bash_reply("jobs kill ", "", b'!', &["12"]), "12\n");
        for inserting in [b'\t', b'%', b'*'] {
            assert_eq!(
                bash_reply("jobs kill ", "", inserting, &["9", "12"]),
                "9\n12\n"
            );
        }
    }
}

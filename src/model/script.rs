//! A job script. Text that an editor added and that would stop it from running is removed.

use std::path::PathBuf;

use itertools::Itertools;

use crate::{
    error::{Error, Result},
    program::quote,
};

/// Schedulers keep a copy of each script, and few take a larger one.
pub const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Origin {
    /// A file that can be submitted unchanged.
    File(PathBuf),
    /// A file whose text had to be changed.
    Corrected(PathBuf),
    /// A file of this name on the machine from which the user works.
    Sent(String),
    #[default]
    Stream,
    Command(String),
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    pub origin: Origin,
    pub bytes: Vec<u8>,
}

impl Script {
    pub fn of_command(command: &str) -> Script {
        let command = command.replace("\r\n", "\n");
        Script {
            bytes: format!("#!/bin/sh\n{command}\n").into(),
            origin: Origin::Command(command),
        }
    }

    /// Drops a byte order mark, carriage returns at line ends, and blank space before `#!`.
    pub fn of_bytes(saved: &[u8], path: Option<PathBuf>) -> Result<Script> {
        let called = path
            .as_ref()
            .map_or("the script".into(), |path| path.display().to_string());
        let refuse =
            |what: &str, hint: &str| Err(Error::usage(format!("{called} {what}")).hint(hint));
        if saved.starts_with(b"\xff\xfe") || saved.starts_with(b"\xfe\xff") {
            return refuse(
                "is saved as UTF-16, which no interpreter reads",
                "save it as UTF-8",
            );
        } else if saved.contains(&0) {
            return refuse("is not a text file", "run a program with --wrap COMMAND");
        } else if saved.len() as u64 > MAX_BYTES {
            return refuse("is larger than 4M", "keep its data in a file of its own");
        }
        let text = saved
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(saved)
            .trim_ascii_start();
        if text.is_empty() {
            return refuse(
                "is empty",
                "a script starts with a line such as #!/bin/bash",
            );
        }
        let bytes: Vec<u8> = if text.contains(&b'\n') {
            let ends_line =
                |at: usize| text[at] == b'\r' && text.get(at + 1).is_none_or(|next| *next == b'\n');
            (0..text.len())
                .filter(|at| !ends_line(*at))
                .map(|at| text[at])
                .collect()
        } else {
            // With no line feed at all, the carriage returns are the line ends.
            text.iter()
                .map(|byte| if *byte == b'\r' { b'\n' } else { *byte })
                .collect()
        };
        let origin = path.map_or(
            Origin::Stream,
            if bytes == saved {
                Origin::File
            } else {
                Origin::Corrected
            },
        );
        Ok(Script { origin, bytes })
    }

    /// The text in which to look for directives. A wrapped command has none.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        if let Origin::Command(_) = self.origin {
            "".into()
        } else {
            String::from_utf8_lossy(&self.bytes)
        }
    }

    pub fn path(&self) -> Option<&PathBuf> {
        match &self.origin {
            Origin::File(path) | Origin::Corrected(path) => Some(path),
            Origin::Sent(_) | Origin::Stream | Origin::Command(_) => None,
        }
    }

    /// The default name of the job.
    pub fn name(&self) -> String {
        let otherwise = match &self.origin {
            Origin::Command(_) => "wrap",
            Origin::Sent(name) => name,
            _ => "stdin",
        };
        self.path()
            .and_then(|path| path.file_name())
            .map_or(otherwise.into(), |name| name.to_string_lossy().into())
    }

    /// The same script with other text. It keeps its name.
    pub fn with_bytes(&self, bytes: Vec<u8>) -> Script {
        let origin = match self.path() {
            _ if bytes == self.bytes || matches!(self.origin, Origin::Sent(_)) => {
                self.origin.clone()
            }
            Some(path) => Origin::Corrected(path.clone()),
            None => Origin::Stream,
        };
        Script { origin, bytes }
    }

    /// The same script with this program in its `#!` line.
    pub fn with_interpreter(&self, interpreter: Option<&str>) -> Script {
        let Some(interpreter) = interpreter else {
            return self.clone();
        };
        let rest = self
            .bytes
            .split_inclusive(|byte| *byte == b'\n')
            .skip(usize::from(self.bytes.starts_with(b"#!")))
            .flatten()
            .copied();
        self.with_bytes(format!("#!{interpreter}\n").bytes().chain(rest).collect())
    }

    /// Whether its interpreter reads the language of `sh`.
    pub fn is_shell_script(&self) -> bool {
        let words = self.interpreter().unwrap_or_default().join(" ");
        let program = words
            .split(' ')
            .filter_map(|word| word.rsplit('/').next())
            .find(|word| *word != "env" && !word.starts_with('-'));
        program.is_some_and(|name| ["sh", "bash", "dash", "ksh", "zsh"].contains(&name))
    }

    /// Adds `directives` after the `#!` line, and runs the `sh` commands in `set_up` first.
    ///
    /// A script in another language is appended to a shell script that starts it. The script's own
    /// directives that start with `repeated` are then copied to the top.
    pub fn with_prelude(
        &self,
        directives: &str,
        set_up: &str,
        repeated: Option<&str>,
    ) -> Result<Script> {
        let interpreter = self.interpreter()?;
        let mut bytes = self.bytes.clone();
        if !bytes.ends_with(b"\n") {
            bytes.push(b'\n');
        }
        let lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let is_comment = |line: &[u8]| line.trim_ascii().first().is_none_or(|first| *first == b'#');
        let (head, body) = lines.split_at(lines.iter().take_while(|line| is_comment(line)).count());
        if self.is_shell_script() || set_up.is_empty() {
            let comments = head[1..].concat();
            let parts = [
                head[0],
                directives.as_bytes(),
                &comments,
                set_up.as_bytes(),
                &body.concat(),
            ];
            return Ok(self.with_bytes(parts.concat()));
        }
        let mut starter = format!("#!/bin/sh\n{directives}");
        for line in head {
            if repeated.is_some_and(|start| line.starts_with(start.as_bytes())) {
                starter += &String::from_utf8_lossy(line);
            }
        }
        starter += set_up;
        // The copy is deleted at once and read through its open descriptor, so nothing is left behind.
        starter += &format!(
            "copy=$(mktemp) && sed '1,/^copy=.*mktemp/d' \"$0\" >\"$copy\" && exec 9<\"$copy\" && \
             rm \"$copy\" && exec {} /proc/$$/fd/9 \"$@\"; exit 126\n",
            interpreter.iter().map(|word| quote(word)).join(" ")
        );
        Ok(self.with_bytes([starter.as_bytes(), &bytes].concat()))
    }

    /// The program on the `#!` line, and the rest of the line as one argument, as Linux reads it.
    pub fn interpreter(&self) -> Result<Vec<String>> {
        let line = self
            .bytes
            .split(|byte| *byte == b'\n')
            .next()
            .and_then(|line| line.strip_prefix(b"#!"));
        let line = String::from_utf8_lossy(line.unwrap_or_default());
        match line.trim().split_once([' ', '\t']) {
            Some((program, argument)) => Ok(vec![program.into(), argument.trim().into()]),
            None if !line.trim().is_empty() => Ok(vec![line.trim().into()]),
            None => Err(
                Error::usage("the script does not say which interpreter runs it")
                    .hint("make its first line #!/bin/bash, or the like"),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_a_script_gives_the_same_text() {
        let clean = "#!/bin/sh\nprintf 'a\\r'\n";
        let crlf = clean.replace('\n', "\r\n");
        for saved in [
            format!("\u{feff}{crlf}"),
            format!("\r\n \n{clean}"),
            clean.replace('\n', "\r"),
            crlf,
        ] {
            let script = Script::of_bytes(saved.as_bytes(), Some("a.sh".into())).unwrap();
            assert_eq!(
                (&*script.text(), &script.origin),
                (clean, &Origin::Corrected("a.sh".into()))
            );
        }
        let with_return_inside = b"#!/bin/sh\necho 'a\rb' \xe9\n";
        assert_eq!(
            Script::of_bytes(with_return_inside, Some("a".into()))
                .unwrap()
                .origin,
            Origin::File("a".into())
        );
    }

    #[test]
    fn the_interpreter_takes_the_rest_of_its_line_as_one_argument() {
        let interpreter = |text: &str| {
            Script::of_bytes(text.as_bytes(), None)
                .unwrap()
                .interpreter()
                .ok()
        };
        assert_eq!(interpreter("#! /bin/sh \n").unwrap(), ["/bin/sh"]);
        assert_eq!(
            interpreter("#!/usr/bin/env -S perl -w\n").unwrap(),
            ["/usr/bin/env", "-S perl -w"]
        );
        assert_eq!(interpreter("echo\n#!/bin/sh\n"), None);
    }
}

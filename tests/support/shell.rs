//! An interactive shell in a terminal, with `jobs` set up from its start-up file as the manual says.

use super::{Sandbox, Terminal};

const PROMPT: &str = "ready>";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Ksh,
    Tcsh,
}

impl Shell {
    pub fn named(name: &str) -> Self {
        let all = [
            Shell::Bash,
            Shell::Zsh,
            Shell::Fish,
            Shell::Ksh,
            Shell::Tcsh,
        ];
        all.into_iter()
            .find(|shell| shell.name() == name)
            .expect("a shell's name")
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The line that loads what `program init SHELL options` prints.
    pub fn set_up(self, program: &str, options: &str) -> String {
        let init = format!("env {program} init {} {options}", self.name());
        match self {
            Shell::Fish => format!("{init} | source"),
            Shell::Tcsh => format!("{init} > ~/.jobs.tcsh; source ~/.jobs.tcsh"),
            _ => format!("eval \"$({init})\""),
        }
    }

    pub fn start(self, sandbox: &Sandbox) -> Session {
        self.start_with(sandbox, &self.set_up("jobs", ""))
    }

    /// Starts with these lines in the start-up file.
    pub fn start_with(self, sandbox: &Sandbox, lines: &str) -> Session {
        let (program, file, settings) = match self {
            Shell::Bash => (
                "bash",
                ".bashrc",
                format!("PS1='{PROMPT} '; bind 'set completion-query-items 999'"),
            ),
            Shell::Zsh => (
                "zsh -d",
                ".zshrc",
                format!("PS1='{PROMPT} '; bindkey -e; LISTMAX=0"),
            ),
            Shell::Ksh => ("ksh", ".kshrc", format!("PS1='{PROMPT} '")),
            Shell::Tcsh => (
                "tcsh",
                ".tcshrc",
                format!("set prompt = '{PROMPT} '; set autolist"),
            ),
            Shell::Fish => {
                // Without this directory, fish starts to read every man page in the background.
                sandbox.write(".local/share/fish/generated_completions/none", "");
                let quiet = "set fish_greeting; set fish_autosuggestion_enabled 0";
                (
                    "fish",
                    ".config/fish/config.fish",
                    format!("{quiet}; function fish_prompt; echo '{PROMPT} '; end"),
                )
            }
        };
        let file = sandbox.write(file, format!("{settings}\n{lines}\n"));
        let terminal = sandbox
            .command(program)
            .env("HOME", sandbox.dir())
            .env("ENV", file)
            .env_remove("JOBS_COMMAND")
            .terminal(160, 500);
        let greeting = terminal.await_screen("a prompt", |screen| screen.ends_with(PROMPT));
        Session {
            shell: self,
            terminal,
            greeting: greeting.trim_end_matches(PROMPT).to_owned(),
        }
    }
}

pub struct Session {
    pub shell: Shell,
    pub terminal: Terminal,
    /// What the shell printed before its first prompt.
    pub greeting: String,
}

impl Session {
    /// Enters a line and returns what it printed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let row = self.prompt_row();
        self.terminal.enter(line);
        let printed = self.await_from(row + 1, "the next prompt", |text| {
            text.lines().last() == Some(PROMPT)
        });
        printed.trim_end_matches(PROMPT).trim().to_owned()
    }

    /// Enters a line and returns its exit code.
    #[track_caller]
    pub fn exit_code(&self, line: &str) -> i32 {
        self.run(line);
        let variable = if matches!(self.shell, Shell::Fish | Shell::Tcsh) {
            "$status"
        } else {
            "$?"
        };
        self.run(&format!("echo {variable}")).parse().unwrap()
    }

    /// Types `start` and TAB, and returns the line that this makes.
    #[track_caller]
    pub fn completed(&self, start: &str) -> String {
        let row = self.prompt_row();
        // The mark shows that the shell has finished with the TAB, also where it added nothing.
        self.terminal.type_text(start).keys("Tab").type_text("~");
        let text = self.await_from(row, "the end of the completion", |text| text.contains('~'));
        self.discard_line();
        // What follows the mark is a suggestion, which fish 3.1 cannot be told to leave out.
        text.trim_start_matches(PROMPT)
            .split('~')
            .next()
            .unwrap()
            .trim()
            .to_owned()
    }

    #[track_caller]
    pub fn assert_completes(&self, start: &str, whole: &str) {
        assert_eq!(self.completed(start), whole, "after TAB on {start:?}");
    }

    /// Types `start`, asks for the list of choices, and returns it once it shows every text in `wanted`.
    #[track_caller]
    pub fn choices(&self, start: &str, wanted: &[&str]) -> String {
        let key = match self.shell {
            Shell::Bash => "Tab Tab Tab",
            Shell::Zsh | Shell::Tcsh => "C-d",
            _ => "Tab",
        };
        let is_whole = |list: &str| wanted.iter().all(|text| list.contains(text));
        let row = self.prompt_row();
        self.terminal.type_text(start).keys(key);
        if self.shell == Shell::Fish {
            // If all choices start alike, an old fish only types that part, and needs another Tab.
            let typed = format!("{PROMPT} {}", start.trim_end());
            let screen = self.await_from(row, "an answer to Tab", |text| text.len() > typed.len());
            if !is_whole(&screen) {
                self.terminal.keys(key);
            }
        }
        let list = self.await_from(row + 1, &format!("{wanted:?} among the choices"), is_whole);
        self.discard_line();
        list
    }

    fn discard_line(&self) {
        self.terminal.keys("C-u");
        let mark = super::unique("mark");
        self.terminal.enter(format!("echo {mark}"));
        self.terminal.await_screen("an empty line", |screen| {
            screen.ends_with(&format!("\n{mark}\n{PROMPT}"))
        });
    }

    fn prompt_row(&self) -> usize {
        self.terminal.screen().lines().count() - 1
    }

    #[track_caller]
    fn await_from(&self, row: usize, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let below = |screen: &str| screen.lines().skip(row).collect::<Vec<_>>().join("\n");
        below(
            &self
                .terminal
                .await_screen(what, |screen| holds(&below(screen))),
        )
    }
}

impl Sandbox {
    /// What a TAB at the end of `jobs LINE` offers, asked as zsh's script asks: each value with its description.
    #[track_caller]
    pub fn offered(&self, line: &str) -> Vec<(String, String)> {
        let run = self
            .command("jobs jobs")
            .args(line.split(' '))
            .env("JOBS_COMPLETE", "zsh")
            .run()
            .ok();
        run.assert_stderr_is("");
        let pair = |line: &str| {
            line.split_once('\t')
                .map(|(value, text)| (value.into(), text.into()))
                .unwrap()
        };
        run.stdout.lines().map(pair).collect()
    }

    #[track_caller]
    pub fn offered_values(&self, line: &str) -> Vec<String> {
        self.offered(line)
            .into_iter()
            .map(|(value, _)| value)
            .collect()
    }
}

/// Makes each `fn name(shell: Shell)` into the tests `name::bash`, `name::zsh` and so on.
macro_rules! in_shells {
    ($shells:tt: $($test:ident),+ $(,)?) => { $($crate::support::in_shells!(@one $test $shells);)+ };
    (@one $test:ident [$($name:ident),+]) => {
        mod $test {
            $(
                #[test]
                #[ignore = "needs tmux and this shell: use tests/run"]
                fn $name() {
                    super::$test($crate::support::Shell::named(stringify!($name)));
                }
            )+
        }
    };
}

pub(crate) use in_shells;

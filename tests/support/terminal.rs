//! A program in a real terminal, driven through tmux on a private socket.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;

use tempfile::TempDir;

use super::{Call, poll};

const SETTINGS: &str =
    "set -g status off\nset -s escape-time 0\nset -g default-terminal screen-256color\n";

/// Records the exit code and keeps the last screen up. The trap lets it outlive a Ctrl-C that ends the program.
const WRAPPER: &str = r#"trap : INT QUIT; (exec "$@"); echo $? >"$0"; exec sleep 300"#;

/// Made by [`Call::terminal`]. Dropping it closes the terminal.
pub struct Terminal {
    tmux: Call,
    dir: TempDir,
}

impl Terminal {
    pub(super) fn start(mut call: Call, columns: u16, rows: u16) -> Self {
        let dir = TempDir::new().unwrap();
        fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let [socket, settings, code] =
            ["socket", "settings", "code"].map(|name| dir.path().join(name));
        fs::write(&settings, SETTINGS).unwrap();
        let program = std::mem::take(&mut call.words);
        let tmux = which::which("tmux")
            .expect("tmux is installed; mark this test #[ignore = \"needs tmux\"]");
        let tmux = call
            .arg(tmux)
            .arg("-uS")
            .arg(socket)
            .arg("-f")
            .arg(settings);
        let session = tmux.clone().args([
            "new-session",
            "-d",
            "-x",
            &columns.to_string(),
            "-y",
            &rows.to_string(),
        ]);
        session
            .args(["sh", "-c", WRAPPER])
            .arg(code)
            .args(program.iter().map(literal))
            .run()
            .ok();
        Terminal { tmux, dir }
    }

    /// Types text as it is.
    pub fn type_text(&self, text: impl AsRef<str>) -> &Self {
        self.tmux
            .clone()
            .args(["send-keys", "-l", "--"])
            .arg(literal(text.as_ref()))
            .run()
            .ok();
        self
    }

    /// Types a line and presses Enter.
    pub fn enter(&self, line: impl AsRef<str>) -> &Self {
        self.type_text(line).keys("Enter")
    }

    /// Presses keys by tmux's names for them, such as `"Down Down Tab C-c Escape q"`.
    pub fn keys(&self, names: &str) -> &Self {
        self.tmux(&format!("send-keys -- {names}"));
        self
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        self.tmux(&format!("resize-window -x {columns} -y {rows}"));
        self
    }

    /// The visible text, one line a row, without trailing blank lines.
    pub fn screen(&self) -> String {
        self.tmux("capture-pane -p")
    }

    /// The same with escape sequences for colours and styles.
    pub fn styled_screen(&self) -> String {
        self.tmux("capture-pane -pe")
    }

    /// One of tmux's facts about the terminal, such as `alternate_on`, `cursor_flag` or `pane_tty`.
    pub fn property(&self, name: &str) -> String {
        self.tmux(&format!("display-message -p #{{{name}}}"))
    }

    /// Waits until the screen shows this text, and returns the screen.
    #[track_caller]
    pub fn await_text(&self, text: &str) -> String {
        self.await_screen(&format!("{text:?}"), |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn await_screen(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        poll(|| match self.screen() {
            screen if holds(&screen) => Ok(screen),
            screen => Err(format!("{what} on the screen:\n{screen}")),
        })
    }

    /// Waits until the program ends, and returns its exit code. The screen stays readable.
    #[track_caller]
    pub fn wait(&self) -> i32 {
        poll(|| {
            let code = fs::read_to_string(self.dir.path().join("code")).unwrap_or_default();
            code.trim()
                .parse()
                .map_err(|_| format!("the program to end:\n{}", self.screen()))
        })
    }

    fn tmux(&self, line: &str) -> String {
        self.tmux
            .clone()
            .args(line.split_whitespace().map(literal))
            .run()
            .ok()
            .stdout
            .trim_end()
            .to_owned()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux.clone().arg("kill-server").run();
    }
}

/// tmux takes a semicolon at the end of an argument as the end of its own command.
fn literal(word: impl AsRef<OsStr>) -> OsString {
    match word.as_ref().as_bytes().strip_suffix(b";") {
        Some(start) => OsString::from_vec([start, b"\\;"].concat()),
        None => word.as_ref().to_owned(),
    }
}

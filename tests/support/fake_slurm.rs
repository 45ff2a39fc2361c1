//! A fake Slurm whose jobs are given by the fields that differ from an ordinary job of amy's.

use super::{Fake, fake::Rule, unique};

impl Fake {
    /// A Slurm that answers, with no jobs, for the user amy.
    pub fn idle_slurm() -> Self {
        let fake = Fake::slurm().with_amy();
        fake.squeue(&[]).sacct(&[]);
        for program in ["sstat", "sinfo", "sprio", "sacctmgr", "scontrol"] {
            fake.on(program, "*").prints("");
        }
        fake
    }

    /// What the controller has. Each row is bash words, such as `JobID=12 State=PD Name=$'caf\xe9'`, and may use `now`.
    pub fn squeue(&self, rows: &[&str]) -> &Self {
        self.on("squeue", "*").lists("squeue", rows);
        self
    }

    /// What accounting has, steps included. A field that old versions lack exists if some row names it.
    pub fn sacct(&self, rows: &[&str]) -> &Self {
        self.on("sacct", "*").lists("sacct", rows);
        self
    }
}

impl Rule<'_> {
    /// Prints these rows as `program` would, in the format that was asked for.
    pub fn lists(self, program: &str, rows: &[&str]) {
        let [script, table] = ["script", "rows"].map(|name| self.fake.root().join(unique(name)));
        std::fs::write(&script, include_str!("fake_slurm.sh")).unwrap();
        let rows: String = rows.iter().map(|row| format!("row {row}\n")).collect();
        std::fs::write(&table, format!("# JobIDRaw=\n{rows}")).unwrap();
        let now = self.fake.now;
        self.script(&format!(
            "bash '{}' {program} '{}' {now} \"$@\"",
            script.display(),
            table.display()
        ));
    }
}

//! A `Column` reads one value from a record. A `View` has all the columns of one kind of record,
//! and a `Layout` has the columns, order and format that the user chose from a view.

use std::cmp::Ordering;

use super::{Cell, Format, Value, json};
use crate::{
    error::{Error, Result},
    model::{Fields, Viewer},
};

type Getter<R> = for<'a> fn(&'a R, &Viewer) -> Value<'a>;

pub struct Column<R> {
    /// The key in JSON and the header in CSV.
    pub name: &'static str,
    pub value: Getter<R>,
    role: Role,
    /// The fields from which its value comes.
    reads: Fields,
    /// Fields that cost extra calls. They are filled only if the user names this column.
    needs: Fields,
    header: Option<&'static str>,
    cell: Option<fn(&R, &Viewer) -> Cell>,
    /// Whether a table aligns it to the right.
    pub right: bool,
    /// The least width that a narrow terminal may cut it to. `None` if it is never cut.
    pub(super) min_width: Option<usize>,
    pub(super) optional: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Key,
    Nested,
    Extra,
}

impl<R> Column<R> {
    /// A column that JSON and CSV always have.
    pub const fn key(name: &'static str, value: Getter<R>) -> Column<R> {
        Column {
            name,
            value,
            role: Role::Key,
            reads: Fields::PLAIN,
            needs: Fields::empty(),
            header: None,
            cell: None,
            right: false,
            min_width: None,
            optional: false,
        }
    }

    /// A column that only JSON has.
    pub const fn nested(name: &'static str, value: Getter<R>) -> Column<R> {
        Column {
            role: Role::Nested,
            ..Column::key(name, value)
        }
    }

    /// A column for tables, which JSON and CSV have only when it is asked for.
    pub const fn extra(name: &'static str, value: Getter<R>) -> Column<R> {
        Column {
            role: Role::Extra,
            ..Column::key(name, value)
        }
    }

    /// Sets the header for tables. The default is the short name in capitals.
    pub const fn header(self, header: &'static str) -> Column<R> {
        Column {
            header: Some(header),
            ..self
        }
    }

    /// What a table shows in place of the value.
    pub const fn shown(self, cell: fn(&R, &Viewer) -> Cell) -> Column<R> {
        Column {
            cell: Some(cell),
            ..self
        }
    }

    /// Says that the value comes from only these fields, and not from all of a plain listing.
    pub const fn reads(self, reads: Fields) -> Column<R> {
        Column { reads, ..self }
    }

    pub const fn needs(self, needs: Fields) -> Column<R> {
        Column { needs, ..self }
    }

    pub const fn right(self) -> Column<R> {
        Column {
            right: true,
            ..self
        }
    }

    /// Allows a narrow terminal to cut the column, to no less than this width.
    pub const fn cut(self, min_width: usize) -> Column<R> {
        Column {
            min_width: Some(min_width),
            ..self
        }
    }

    /// The default table drops it on a narrow terminal.
    pub const fn optional(self) -> Column<R> {
        Column {
            optional: true,
            ..self
        }
    }

    /// The name without its unit, which is accepted too.
    pub fn short_name(&self) -> &'static str {
        ["_bytes", "_seconds", "_at"]
            .iter()
            .find_map(|unit| self.name.strip_suffix(unit))
            .unwrap_or(self.name)
    }

    pub fn title(&self) -> String {
        self.header
            .map_or_else(|| self.short_name().to_uppercase(), String::from)
    }

    pub fn cell(&self, record: &R, viewer: &Viewer) -> Cell {
        match self.cell {
            Some(cell) => cell(record, viewer),
            None => (self.value)(record, viewer).cell(viewer),
        }
    }
}

/// The columns of one kind of record.
pub struct View<R: 'static> {
    /// The columns come in groups, so that views can share a group.
    pub columns: &'static [&'static [Column<R>]],
    /// The names of the columns in the default table.
    pub table: &'static [&'static str],
}

impl<R> View<R> {
    fn all(&self) -> impl Iterator<Item = &'static Column<R>> + use<R> {
        self.columns.iter().copied().flatten()
    }

    /// The columns that are not nested.
    fn flat(&self) -> impl Iterator<Item = &'static Column<R>> + use<R> {
        self.all().filter(|column| column.role != Role::Nested)
    }

    /// What `--columns` and `--sort` take.
    pub fn names(&self) -> Vec<&'static str> {
        self.flat().map(|column| column.name).collect()
    }

    pub fn column(&self, word: &str) -> Result<&'static Column<R>> {
        let name = word.trim().to_lowercase().replace('-', "_");
        let name = if name == "partition" {
            "queue".into()
        } else {
            name
        };
        self.flat()
            .find(|column| column.name == name)
            .or_else(|| self.flat().find(|column| column.short_name() == name))
            .or_else(|| {
                self.flat().find(|column| {
                    column
                        .title()
                        .replace(' ', "_")
                        .eq_ignore_ascii_case(&name.replace(' ', "_"))
                })
            })
            .ok_or_else(|| {
                Error::unknown(
                    "column",
                    word,
                    self.flat()
                        .flat_map(|column| [column.short_name(), column.name]),
                )
            })
    }

    /// The default columns of a format, in the records' own order.
    pub fn layout(&self, format: Format) -> Layout<R> {
        let columns = match format {
            Format::Table => self
                .table
                .iter()
                .filter_map(|name| self.all().find(|column| column.name == *name))
                .collect(),
            Format::Json => self
                .all()
                .filter(|column| column.role != Role::Extra)
                .collect(),
            Format::Csv => self
                .all()
                .filter(|column| column.role == Role::Key)
                .collect(),
        };
        Layout {
            format,
            columns,
            chosen: false,
            order: Vec::new(),
            header: true,
        }
    }

    /// The layout for the values of `--columns` and `--sort`.
    pub fn choose(&self, format: Format, columns: &[String], sort: &[String]) -> Result<Layout<R>> {
        let mut layout = self.layout(format);
        if !columns.is_empty() {
            layout.columns.clear();
            layout.chosen = true;
        }
        for word in columns {
            let column = self.column(word)?;
            if !layout.has(column.name) {
                layout.columns.push(column);
            }
        }
        for word in sort {
            let (name, reversed) = word
                .strip_prefix('-')
                .map_or((word.as_str(), false), |name| (name, true));
            layout.order.push((self.column(name)?, reversed));
        }
        Ok(layout)
    }

    /// A record as an object, for nesting in another.
    pub fn object(&self, record: &R, viewer: &Viewer) -> serde_json::Value {
        json::object(&self.layout(Format::Json).columns, record, viewer)
    }
}

pub struct Layout<R: 'static> {
    pub format: Format,
    pub columns: Vec<&'static Column<R>>,
    /// Whether the user named the columns.
    pub chosen: bool,
    /// The columns to sort by, each with whether its order is reversed.
    pub order: Vec<(&'static Column<R>, bool)>,
    pub header: bool,
}

impl<R> Layout<R> {
    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    /// Adds a column after the one of this name, or else at the end, unless it is there already.
    pub fn insert_after(&mut self, name: &str, column: &'static Column<R>) {
        if !self.has(column.name) {
            let position = self
                .columns
                .iter()
                .position(|own| own.name == name)
                .map_or(self.columns.len(), |position| position + 1);
            self.columns.insert(position, column);
        }
    }

    /// Removes the columns that are empty for all these records. The scheduler column is kept only
    /// if `is_mixed`, which means that several schedulers are in use.
    pub fn trim(&mut self, records: &[R], is_mixed: bool, viewer: &Viewer) {
        self.columns.retain(|column| match column.name {
            "scheduler" => is_mixed,
            _ => records
                .iter()
                .any(|record| !column.cell(record, viewer).is_empty()),
        });
    }

    /// Shows the column `cluster` in place of `scheduler`.
    pub fn show_clusters(&mut self, view: &View<R>) {
        if let Some(column) = self
            .columns
            .iter_mut()
            .find(|column| column.name == "scheduler")
            && let Ok(cluster) = view.column("cluster")
        {
            *column = cluster;
        }
    }

    /// Whether the user named this column, to show it or to sort by it.
    pub fn asks_for(&self, name: &str) -> bool {
        (self.chosen && self.has(name)) || self.order.iter().any(|(column, _)| column.name == name)
    }

    /// The fields to load. Those that cost extra calls are included only if the user named a column
    /// that needs them.
    pub fn fields(&self) -> Fields {
        let mut fields = Fields::empty();
        for column in &self.columns {
            fields |= column.reads;
            if self.chosen {
                fields |= column.needs;
            }
        }
        for (column, _) in &self.order {
            fields |= column.reads | column.needs;
        }
        fields
    }

    /// The records in the chosen order. Unknown values come last, also in reversed order.
    pub fn ordered<'a>(&self, records: &'a [R], viewer: &Viewer) -> Vec<&'a R> {
        let mut rows: Vec<&R> = records.iter().collect();
        // The sort is stable, so the keys are applied from the least important to the most.
        for (column, reversed) in self.order.iter().rev() {
            let mut keyed: Vec<(Value, &R)> = rows
                .into_iter()
                .map(|row| ((column.value)(row, viewer), row))
                .collect();
            keyed.sort_by(|(a, _), (b, _)| match (a, b) {
                (Value::Null, Value::Null) => Ordering::Equal,
                (Value::Null, _) => Ordering::Greater,
                (_, Value::Null) => Ordering::Less,
                _ if *reversed => b.compare(a),
                _ => a.compare(b),
            });
            rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        rows
    }
}

//! Columns, the views that list them, and the layout that a user chooses from a view.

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
    /// What a query must fill for it, beyond a plain listing.
    needs: Fields,
    header: Option<&'static str>,
    cell: Option<fn(&R, &Viewer) -> Cell>,
    pub right: bool,
    /// On a narrow terminal it is cut down to this width.
    pub(super) floor: Option<usize>,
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
            needs: Fields::empty(),
            header: None,
            cell: None,
            right: false,
            floor: None,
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

    /// A table's header, if the name will not do.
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

    pub const fn needs(self, needs: Fields) -> Column<R> {
        Column { needs, ..self }
    }

    pub const fn right(self) -> Column<R> {
        Column {
            right: true,
            ..self
        }
    }

    /// It may be cut down to this width.
    pub const fn cut(self, floor: usize) -> Column<R> {
        Column {
            floor: Some(floor),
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
    /// In groups, so that views can share them.
    pub columns: &'static [&'static [Column<R>]],
    /// The names of those in the default table.
    pub table: &'static [&'static str],
}

impl<R> View<R> {
    fn all(&self) -> impl Iterator<Item = &'static Column<R>> + use<R> {
        self.columns.iter().copied().flatten()
    }

    /// What `--columns` and `--sort` take.
    pub fn names(&self) -> Vec<&'static str> {
        self.all()
            .filter(|column| column.role != Role::Nested)
            .map(|column| column.name)
            .collect()
    }

    pub fn column(&self, word: &str) -> Result<&'static Column<R>> {
        let name = word.trim().to_lowercase().replace('-', "_");
        let name = if name == "partition" {
            "queue".into()
        } else {
            name
        };
        let flat = || self.all().filter(|column| column.role != Role::Nested);
        let found = flat()
            .find(|column| column.name == name)
            .or_else(|| flat().find(|column| column.short_name() == name));
        found.ok_or_else(|| {
            Error::unknown(
                "column",
                word,
                flat().flat_map(|column| [column.short_name(), column.name]),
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

    /// The layout for the words of `--columns` and `--sort`.
    pub fn choose(&self, format: Format, columns: &[String], sort: &[String]) -> Result<Layout<R>> {
        let mut layout = self.layout(format);
        if !columns.is_empty() {
            (layout.columns, layout.chosen) = (Vec::new(), true);
        }
        for word in columns {
            let column = self.column(word)?;
            layout
                .columns
                .extend(Some(column).filter(|_| !layout.has(column.name)));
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
    /// Each with whether it is reversed.
    pub order: Vec<(&'static Column<R>, bool)>,
    pub header: bool,
}

impl<R> Layout<R> {
    pub fn has(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.name == name)
    }

    /// Takes out the columns that would say nothing of these records. `is_mixed`: several schedulers are in use.
    pub fn trim(&mut self, records: &[R], is_mixed: bool, viewer: &Viewer) {
        self.columns.retain(|column| match column.name {
            "scheduler" => is_mixed,
            _ => records
                .iter()
                .any(|record| !column.cell(record, viewer).is_empty()),
        });
    }

    /// Whether the user named this column, to show it or to sort by it.
    pub fn asks_for(&self, name: &str) -> bool {
        (self.chosen && self.has(name)) || self.order.iter().any(|(column, _)| column.name == name)
    }

    /// The fields to ask for. Those that cost extra calls are asked for only if the user named a column that needs them.
    pub fn fields(&self) -> Fields {
        let chosen = self.columns.iter().filter(|_| self.chosen);
        let named = chosen.chain(self.order.iter().map(|(column, _)| column));
        named.fold(Fields::PLAIN | Fields::MINIMUM_TIME, |fields, column| {
            fields | column.needs
        })
    }

    /// The records in the chosen order. Unknown values come last, whichever way it runs.
    pub fn ordered<'a>(&self, records: &'a [R], viewer: &Viewer) -> Vec<&'a R> {
        let mut rows: Vec<&R> = records.iter().collect();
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

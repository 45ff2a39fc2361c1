//! The columns of a user's limits, and the page that shows them.

use super::{Cell, Column, Layout, Value, View, sheet::Sheet, style};
use crate::{
    model::{
        Viewer,
        limits::{ACCESS, FAIR_SHARE, HIDDEN, Rule, Scope, Unit},
        units,
    },
    ui::text,
};

const BAR: usize = 6;

type C = Column<Rule>;

pub static VIEW: View<Rule> = View {
    columns: &[&[
        C::key("scheduler", |it, _| Value::text(it.cluster.kind)),
        C::key("cluster", |it, _| {
            Value::text(it.cluster.name_or(&it.cluster_name))
        })
        .shown(|it, _| Cell::new(it.cluster.label)),
        C::key("scope", |it, _| Value::text(it.scope.name())),
        C::key("name", |it, _| Value::text(&*it.name)).cut(10),
        C::key("user", |it, _| Value::text(&*it.user)),
        C::key("resource", |it, _| Value::text(&*it.resource)),
        C::key("limit", |it, _| number(it.limit))
            .shown(|it, _| Cell::new(&amount(it, it.limit)))
            .right(),
        C::key("used", |it, _| number(it.used))
            .shown(|it, _| used(it))
            .right(),
        C::key("unit", |it, _| Value::text(it.unit.map_or("", Unit::name))),
        C::key("per", |it, _| {
            Value::text(it.per.map_or("", |per| per.name()))
        }),
        C::key("account", |it, _| Value::text(&*it.account)),
        C::key("default", |it, _| {
            it.is_default.map_or(Value::Null, Value::Bool)
        }),
        C::key("factor", |it, _| number(it.factor)).right(),
        C::key("priority", |it, _| Value::count(it.priority)).right(),
        C::key("note", |it, _| Value::text(it.notes.join("; "))).cut(12),
    ]],
    table: &[
        "scheduler",
        "scope",
        "name",
        "resource",
        "per",
        "limit",
        "used",
        "note",
    ],
};

fn number(number: Option<f64>) -> Value<'static> {
    number.map_or(Value::Null, Value::Number)
}

fn amount(rule: &Rule, amount: Option<f64>) -> String {
    let Some(amount) = amount else {
        return String::new();
    };
    match rule.unit {
        Some(Unit::Bytes) => units::size(amount as u64),
        Some(Unit::Seconds) => units::duration(amount as u64),
        Some(Unit::Fraction) if amount > 0.0 && amount < 0.01 => format!("{:.2}%", amount * 100.0),
        Some(Unit::Fraction) => format!("{:.0}%", amount * 100.0),
        _ => amount.to_string(),
    }
}

/// The use, and a bar whose filled part is the used fraction of the cap.
fn used(rule: &Rule) -> Cell {
    let used = amount(rule, rule.used);
    let Some(fullness) = rule.fullness().filter(|_| rule.is_cap()) else {
        return Cell::new(&used);
    };
    let cell = Cell::new(&format!("{used} {}", text::bar(fullness.min(1.0), BAR)));
    match fullness {
        1.0.. => cell.styled(style::BAD),
        0.8.. => cell.styled(style::WAITING),
        _ => cell,
    }
}

/// Adds the rules of one user on one cluster: what they may use, their fair share, and a table of
/// the caps.
pub fn page(sheet: &mut Sheet, title: &str, rules: &[Rule], viewer: &Viewer) {
    sheet.gap();
    sheet.line(&[(title, style::HEADING)]);
    let with = |resource: &'static str| rules.iter().filter(move |it| it.resource == resource);
    let mut lines = Vec::new();
    for (label, scope) in [
        ("Accounts", Scope::Account),
        ("Projects", Scope::Project),
        ("QOS", Scope::Qos),
        ("Queues", Scope::Queue),
    ] {
        let names: Vec<String> = with(ACCESS)
            .filter(|it| it.scope == scope)
            .map(choice)
            .collect();
        if !names.is_empty() {
            lines.push((label, names.join(", ")));
        }
    }
    for rule in with(ACCESS).filter(|it| it.scope == Scope::Site) {
        lines.push(("Access", rule.notes.join("; ")));
    }
    lines.extend(with(FAIR_SHARE).map(|it| ("Fair share", fair_share(it))));
    lines.extend(with(HIDDEN).map(|it| ("Hidden", it.notes.join("; "))));
    sheet.labelled(lines.iter().map(|(label, text)| (*label, text.as_str())));
    let caps: Vec<Rule> = rules.iter().filter(|it| it.is_cap()).cloned().collect();
    if !caps.is_empty() {
        let mut layout: Layout<Rule> = VIEW.layout(super::Format::Table);
        layout.trim(&caps, false, viewer);
        sheet.gap();
        sheet.table(&layout, &caps, viewer);
    }
}

/// `normal (default; with account physics)`
fn choice(rule: &Rule) -> String {
    let mut notes = rule.notes.clone();
    if rule.is_default == Some(true) {
        notes.insert(0, "default".into());
    }
    if notes.is_empty() {
        rule.name.clone()
    } else {
        format!("{} ({})", rule.name, notes.join("; "))
    }
}

fn fair_share(rule: &Rule) -> String {
    let mut parts = Vec::new();
    if let Some(factor) = rule.factor {
        parts.push(format!("{factor:.2} {}", text::bar(factor, BAR)));
    }
    if rule.limit.is_some() {
        parts.push(format!("{} of the shares", amount(rule, rule.limit)));
    }
    if rule.used.is_some() {
        parts.push(format!("{} of recent use", amount(rule, rule.used)));
    }
    parts.extend(rule.notes.iter().cloned());
    match rule.scope {
        Scope::Site => parts.join("; "),
        scope => format!("{scope} {}: {}", rule.name, parts.join("; ")),
    }
}

//! Host lists such as `node[01-03,07]`: expanding them, and folding names into one.

use std::{collections::BTreeMap, fmt::Write};

use super::units::digits;

/// The most names that a host list may stand for.
pub const MAX_HOSTS: usize = 500_000;
/// No host name is longer.
const LONGEST_NAME: usize = 255;

/// The names in a host list; `None` if it is malformed or past the limit.
pub fn expand(list: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut inside = false;
    let at_top_level_comma = |c: char| {
        inside = (inside || c == '[') && c != ']';
        c == ',' && !inside
    };
    for pattern in list
        .split(at_top_level_comma)
        .filter(|pattern| !pattern.is_empty())
    {
        expand_into(&mut names, "", pattern)?;
    }
    Some(names)
}

/// Appends every expansion of `rest` to `names`, each with the prefix `done`. It expands the first
/// pair of brackets, and calls itself for the text after them.
fn expand_into(names: &mut Vec<String>, done: &str, rest: &str) -> Option<()> {
    if names.len() >= MAX_HOSTS || done.len() + rest.find('[').unwrap_or(rest.len()) > LONGEST_NAME
    {
        return None;
    }
    let Some((head, rest)) = rest.split_once('[') else {
        if rest.contains(']') {
            return None;
        }
        names.push([done, rest].concat());
        return Some(());
    };
    let (ranges, tail) = rest.split_once(']').filter(|_| !head.contains(']'))?;
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = first.len().min(LONGEST_NAME);
        let numbers =
            Some(digits::<u64>(first)?..=digits(last)?).filter(|numbers| !numbers.is_empty())?;
        for number in numbers {
            expand_into(names, &format!("{done}{head}{number:0width$}"), tail)?;
        }
    }
    Some(())
}

/// The host list for these names. Only the last number before the domain becomes a range, so
/// `r1n01` and `r1n02` give `r1n[01-02]`.
pub fn fold<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    // The key is the text before the number, the text after it, and whether there is a number.
    // The value has the width and the value of each number.
    let mut families: BTreeMap<_, Vec<(usize, u64)>> = BTreeMap::new();
    for name in names {
        let short = without_domain(name);
        let end = short.trim_end_matches(|c: char| !c.is_ascii_digit()).len();
        let start = short[..end]
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .len();
        match digits(&name[start..end]) {
            Some(number) => families
                .entry((&name[..start], &name[end..], true))
                .or_default()
                .push((end - start, number)),
            None => drop(families.entry((name, "", false)).or_default()),
        }
    }
    let mut lists = Vec::new();
    for ((head, tail, _), mut numbers) in families {
        numbers.sort_unstable();
        numbers.dedup();
        // A range is written with its first number's width, so 9 and 10 join and 9 and 010 do not.
        let follows = |&(width, a): &(usize, u64), &(next_width, b): &(usize, u64)| {
            a.checked_add(1) == Some(b) && next_width == width.max(b.ilog10() as usize + 1)
        };
        let mut ranges = String::new();
        for run in numbers.chunk_by(follows) {
            let (width, first) = run[0];
            let (_, last) = run[run.len() - 1];
            let _ = write!(ranges, ",{first:0width$}");
            if last > first {
                let _ = write!(ranges, "-{last:0width$}");
            }
        }
        let ranges = ranges.trim_start_matches(',');
        lists.push(if numbers.len() > 1 {
            format!("{head}[{ranges}]{tail}")
        } else {
            format!("{head}{ranges}{tail}")
        });
    }
    lists.join(",")
}

/// Whether two names are one host, where one of them may lack the domain.
pub fn same(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
        || a.eq_ignore_ascii_case(without_domain(b))
        || b.eq_ignore_ascii_case(without_domain(a))
}

pub fn without_domain(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

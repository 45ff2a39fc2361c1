//! A tolerant reader for Grid Engine's XML, which may contain nameless tags, raw control bytes and
//! `%lt;`.

use std::borrow::Cow;

use quick_xml::{Reader, escape::unescape, events::Event};

/// Real documents are about ten deep.
const DEEPEST: usize = 64;

#[derive(Debug, Default)]
pub struct Element<'a> {
    pub name: &'a str,
    attributes: &'a str,
    content: &'a str,
    pub children: Vec<Element<'a>>,
    /// False if the output ended before this element did.
    pub closed: bool,
}

impl<'a> Element<'a> {
    /// Parses the first element with one of these names. Text before it, such as a site's banner,
    /// is skipped.
    pub fn parse(output: &'a str, roots: &[&str]) -> Option<Element<'a>> {
        let start = roots
            .iter()
            .filter_map(|root| output.find(&format!("<{root}")))
            .min()?;
        let text = &output[start..];
        let mut reader = Reader::from_str(text);
        let config = reader.config_mut();
        config.check_end_names = false;
        config.allow_unmatched_ends = true;
        config.allow_dangling_amp = true;
        // Each open element, with the place where its content starts.
        let mut open: Vec<(Element, usize)> = Vec::new();
        loop {
            let from = reader.buffer_position() as usize;
            let event = reader.read_event();
            let to = reader.buffer_position() as usize;
            let tag = || {
                let inside = text
                    .get(from..to)
                    .unwrap_or_default()
                    .trim_matches(['<', '>', '/']);
                let (name, attributes) = inside
                    .split_once(|c: char| c.is_ascii_whitespace())
                    .unwrap_or((inside, ""));
                Element {
                    name,
                    attributes,
                    ..Element::default()
                }
            };
            let done = match event {
                Ok(Event::Start(_)) if open.len() < DEEPEST => {
                    open.push((tag(), to));
                    continue;
                }
                Ok(Event::Empty(_)) => Element {
                    closed: true,
                    ..tag()
                },
                Ok(Event::End(_)) => {
                    let (element, start) = open.pop()?;
                    Element {
                        content: text.get(start..from).unwrap_or_default(),
                        closed: true,
                        ..element
                    }
                }
                Ok(Event::Eof | Event::Start(_)) | Err(_) => break,
                Ok(_) => continue,
            };
            match open.last_mut() {
                Some((parent, _)) => parent.children.push(done),
                None => return Some(done),
            }
        }
        open.into_iter()
            .map(|(element, _)| element)
            .rev()
            .reduce(|child, mut parent| {
                parent.children.push(child);
                parent
            })
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Element<'a>> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &str) -> Option<&Element<'a>> {
        self.all(name).next()
    }

    /// The first child whose attribute `name` has this value.
    pub fn named(&self, name: &str) -> Option<&Element<'a>> {
        self.children
            .iter()
            .find(|child| child.attribute("name") == name)
    }

    /// The items of a list. Their own tags differ by family and even over a job's life.
    pub fn items(&self, list: &str) -> &[Element<'a>] {
        self.child(list).map_or(&[], |list| &list.children)
    }

    pub fn text(&self) -> Cow<'a, str> {
        // If a stray `&` makes `unescape` fail, the standard escapes are replaced one by one.
        let one_by_one = |_| {
            let escapes = [
                ("&lt;", "<"),
                ("&gt;", ">"),
                ("&apos;", "'"),
                ("&quot;", "\""),
                ("&amp;", "&"),
            ];
            escapes
                .iter()
                .fold(self.content.to_string(), |text, (from, to)| {
                    text.replace(from, to)
                })
                .into()
        };
        let text = unescape(self.content).unwrap_or_else(one_by_one);
        if text.contains('%') {
            text.replace("%lt;", "<").into()
        } else {
            text
        }
    }

    /// The text of a child; empty if there is none.
    pub fn get(&self, name: &str) -> Cow<'a, str> {
        self.child(name).map(Element::text).unwrap_or_default()
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.child(name)?.content.trim().parse().ok()
    }

    /// The value of an attribute; empty if there is none.
    pub fn attribute(&self, name: &str) -> &'a str {
        let mut pieces = self.attributes.split(['"', '\'']);
        let mut pairs = std::iter::from_fn(|| pieces.next().zip(pieces.next()));
        pairs
            .find(|(key, _)| key.trim().strip_suffix('=') == Some(name))
            .map_or("", |(_, value)| value)
    }
}

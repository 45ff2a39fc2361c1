//! A text that many jobs share, such as the name of a user or a queue.

use std::{borrow::Cow, fmt, ops::Deref};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Text, Word, word};

/// Each different label is stored once and never freed. A record holds only a pointer to it, which
/// is a third of the size of a `Text`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Label(&'static Word);

impl Label {
    pub fn as_str(&self) -> Word {
        self.0
    }
}

impl Default for Label {
    fn default() -> Label {
        Label(&"")
    }
}

impl Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        self.0
    }
}

impl AsRef<str> for Label {
    fn as_ref(&self) -> &str {
        self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self.0, out)
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self.0, out)
    }
}

impl From<Label> for Text {
    fn from(label: Label) -> Text {
        label.as_str().into()
    }
}

/// Lets a label be made from each of these types of text, and be compared with it.
macro_rules! works_with {
    ($($text:ty),*) => {$(
        impl From<$text> for Label {
            fn from(text: $text) -> Label {
                if text.is_empty() { Label::default() } else { Label(word::stored(&text)) }
            }
        }

        impl PartialEq<$text> for Label {
            fn eq(&self, text: &$text) -> bool {
                self.as_str() == &text[..]
            }
        }
    )*};
}

works_with!(&str, String, &String, Cow<'_, str>, Text);

impl PartialEq<str> for Label {
    fn eq(&self, text: &str) -> bool {
        self.as_str() == text
    }
}

impl PartialEq<Label> for &str {
    fn eq(&self, label: &Label) -> bool {
        label == self
    }
}

impl PartialEq<Label> for String {
    fn eq(&self, label: &Label) -> bool {
        label == self
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Label, D::Error> {
        Ok(Text::deserialize(from)?.into())
    }
}

//! Markdown, read once and written in each service's dialect.
//!
//! Nothing of the source is passed through: it is read into lines of styled text, and a dialect
//! escapes that text and adds marks of its own. So HTML and mentions stay text, and a message may be
//! split at any place without leaving a mark open.

mod dialect;
mod parse;
mod split;

pub(crate) use dialect::{Dialect, escape_html, escape_with, fenced, utf16_units};
pub(crate) use parse::{literal, parse};
pub(crate) use split::Size;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Block {
    /// With no spans, the gap between paragraphs.
    Line(Vec<Span>),
    Code(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub text: String,
    pub style: Style,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
    /// An HTTP or mail address that holds nothing which any dialect reads as a mark.
    pub link: Option<String>,
}

impl Block {
    pub(crate) const GAP: Self = Self::Line(Vec::new());

    pub(crate) fn heading(text: String) -> Self {
        Self::Line(vec![Span { text, style: Style { bold: true, ..Style::default() } }])
    }
}

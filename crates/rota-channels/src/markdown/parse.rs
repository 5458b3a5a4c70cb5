//! From Markdown to lines of styled text.

use std::fmt::Write as _;
use std::mem::take;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{Block, Span, Style};

/// A longer address stays text, so that a link always fits in a message.
const MAX_LINK_BYTES: usize = 500;

/// Lists and quotes that nest deeper are indented no further.
const MAX_INDENT: usize = 6;

pub(crate) fn parse(source: &str) -> Vec<Block> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut reader = Reader::default();
    Parser::new_ext(&printable(source), options).for_each(|event| reader.read(event));
    reader.end_line();
    reader.blocks.pop_if(|last| *last == Block::GAP);
    reader.blocks
}

/// Text in which no character is a mark.
pub(crate) fn literal(source: &str) -> Vec<Block> {
    let line = |text: &str| Block::Line(vec![Span { text: text.into(), ..Span::default() }]);
    printable(source).lines().map(line).collect()
}

fn printable(source: &str) -> String {
    source.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

#[derive(Default)]
struct Reader {
    blocks: Vec<Block>,
    line: Vec<Span>,
    style: Style,
    /// The style around each open tag.
    outer: Vec<Style>,
    quotes: usize,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    /// What starts the next line of an item.
    bullet: Option<String>,
    code: Option<String>,
    table: Option<Vec<Vec<String>>>,
}

impl Reader {
    fn read(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.text(&text),
            Event::Code(text) => self.push(&text, Style { code: true, ..self.style.clone() }),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.text(if is_done { "☑ " } else { "☐ " }),
            Event::Rule => {
                self.text("———");
                self.end_paragraph();
            }
            _ => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        self.outer.push(self.style.clone());
        match tag {
            Tag::Strong | Tag::Heading { .. } => self.style.bold = true,
            Tag::Emphasis => self.style.italic = true,
            Tag::Strikethrough => self.style.struck = true,
            // An image is only linked to, since fetching it would tell its host what its URL holds.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.style.link = address(&dest_url);
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.quotes += 1;
            }
            Tag::List(first) => {
                self.end_line();
                self.lists.push(first);
            }
            Tag::Item => {
                self.bullet = Some(match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "• ".into(),
                });
            }
            Tag::CodeBlock(_) => {
                self.end_line();
                self.code = Some(String::new());
            }
            Tag::Table(_) => {
                self.end_line();
                self.table = Some(Vec::new());
            }
            Tag::TableHead | Tag::TableRow => {
                self.table.iter_mut().for_each(|rows| rows.push(Vec::new()));
            }
            Tag::TableCell => self.row().into_iter().for_each(|row| row.push(String::new())),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        let inner = std::mem::replace(&mut self.style, self.outer.pop().unwrap_or_default());
        match tag {
            TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock => self.end_paragraph(),
            TagEnd::Item => self.end_line(),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_paragraph();
            }
            TagEnd::CodeBlock => {
                let code = self.code.take().unwrap_or_default();
                self.add_code(code.trim_end());
            }
            TagEnd::Table => {
                let rows = self.table.take().unwrap_or_default();
                self.add_code(&aligned(&rows));
            }
            // A table is shown as code, where an address must be written out.
            TagEnd::Link if self.table.is_some() => {
                inner.link.into_iter().for_each(|url| self.text(&format!(" ({url})")));
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str) {
        // A character reference can spell a control character.
        let text = printable(text);
        if let Some(code) = &mut self.code {
            return code.push_str(&text);
        }
        for (place, line) in text.split('\n').enumerate() {
            if place > 0 {
                self.end_line();
            }
            self.push(line, self.style.clone());
        }
    }

    fn push(&mut self, text: &str, style: Style) {
        if let Some(cell) = self.row().and_then(|row| row.last_mut()) {
            return cell.push_str(text);
        }
        match self.line.last_mut() {
            Some(last) if last.style == style => last.text.push_str(text),
            _ if text.is_empty() => {}
            _ => self.line.push(Span { text: text.into(), style }),
        }
    }

    fn row(&mut self) -> Option<&mut Vec<String>> {
        self.table.as_mut()?.last_mut()
    }

    fn end_line(&mut self) {
        if self.line.is_empty() {
            return;
        }
        let bullet = self.bullet.take();
        let depth = self.lists.len().saturating_sub(bullet.is_some().into());
        // Ordinary spaces would be dropped, or would start a code block.
        let indent = "\u{2003}".repeat(depth.min(MAX_INDENT));
        let text = "│ ".repeat(self.quotes.min(MAX_INDENT)) + &indent + &bullet.unwrap_or_default();
        let start = Some(Span { text, ..Span::default() }).filter(|span| !span.text.is_empty());
        let spans = take(&mut self.line).into_iter().flat_map(with_bare_links);
        self.blocks.push(Block::Line(start.into_iter().chain(spans).collect()));
    }

    fn end_paragraph(&mut self) {
        self.end_line();
        if self.lists.is_empty() && self.blocks.last().is_some_and(|last| *last != Block::GAP) {
            self.blocks.push(Block::GAP);
        }
    }

    fn add_code(&mut self, code: &str) {
        if !code.is_empty() {
            self.blocks.push(Block::Code(code.into()));
        }
        self.end_paragraph();
    }
}

/// Makes links of the addresses in plain text, which escaping would otherwise break.
fn with_bare_links(span: Span) -> Vec<Span> {
    if span.style.code || span.style.link.is_some() {
        return vec![span];
    }
    let piece = |text: &str, link| Span { text: text.into(), style: Style { link, ..span.style } };
    let (mut spans, mut done) = (Vec::new(), 0);
    for (start, _) in span.text.match_indices("http") {
        let rest = rota_core::base::text::head(&span.text[start..], MAX_LINK_BYTES + 8);
        let word = rest.split(|c: char| !c.is_ascii_graphic() || "<>\"".contains(c)).next();
        let word = word.unwrap_or_default().trim_end_matches(['.', ',', ';', ':', '!', '?', '\'']);
        let word = if word.contains('(') { word } else { word.trim_end_matches(')') };
        if let Some(url) = address(word).filter(|_| start >= done) {
            spans.extend([piece(&span.text[done..start], None), piece(word, Some(url))]);
            done = start + word.len();
        }
    }
    spans.push(piece(&span.text[done..], None));
    spans.retain(|span| !span.text.is_empty());
    spans
}

fn address(url: &str) -> Option<String> {
    ["https://", "http://", "mailto:"].iter().find(|scheme| url.starts_with(**scheme))?;
    let mut safe = String::new();
    for byte in url.bytes() {
        if byte.is_ascii_graphic() && !b"<>|()\"'`\\*".contains(&byte) {
            safe.push(byte.into());
        } else {
            let _ = write!(safe, "%{byte:02X}");
        }
    }
    (safe.len() <= MAX_LINK_BYTES).then_some(safe)
}

/// A table as columns of text, since few services have tables.
fn aligned(rows: &[Vec<String>]) -> String {
    /// One long cell does not widen every row.
    const MAX_WIDTH: usize = 40;
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = cell.chars().count().min(MAX_WIDTH).max(widths[column]);
    }
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join(" | ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

//! Fitting text into a service's messages.

use std::collections::VecDeque;

use super::{Block, Dialect, Span};

/// What a service takes.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    /// How the service counts. No character counts for less than a third of its bytes.
    pub measure: fn(&str) -> usize,
    pub limit: usize,
    /// The most messages that one notice may become.
    pub parts: usize,
}

impl Dialect {
    /// The messages, each `spare` short of the limit, and whether some text was left over.
    pub(crate) fn split(
        &self,
        blocks: Vec<Block>,
        size: Size,
        spare: usize,
    ) -> (Vec<String>, bool) {
        let mut rest = VecDeque::from(blocks);
        let mut parts = Vec::new();
        while parts.len() < size.parts && !rest.is_empty() {
            parts.push(self.fill(&mut rest, size.measure, size.limit.saturating_sub(spare)));
            while rest.pop_front_if(|block| *block == Block::GAP).is_some() {}
        }
        (parts, !rest.is_empty())
    }

    /// Takes as much as fits in one message.
    fn fill(&self, rest: &mut VecDeque<Block>, measure: fn(&str) -> usize, limit: usize) -> String {
        let (mut message, mut room) = (String::new(), limit);
        while let Some(block) = rest.pop_front() {
            let line = self.write_block(&block) + "\n";
            if let Some(left) = room.checked_sub(measure(&line)) {
                (message, room) = (message + &line, left);
                continue;
            }
            // A block is kept whole for the next message, unless that leaves this one half empty.
            let fits = |head: &Block| measure(&self.write_block(head)) <= room;
            match block.longest_head(room * 3, fits).filter(|_| room > limit / 2) {
                Some((head, tail)) => {
                    message += &self.write_block(&head);
                    rest.push_front(tail);
                }
                None => rest.push_front(block),
            }
            break;
        }
        message.trim_end().to_owned()
    }
}

impl Block {
    fn text(&self) -> String {
        match self {
            Self::Line(spans) => spans.iter().map(|span| span.text.as_str()).collect(),
            Self::Code(code) => code.clone(),
        }
    }

    /// Splits off the longest start that `fits`, at the end of a line or word if one is near.
    fn longest_head(&self, max_bytes: usize, fits: impl Fn(&Self) -> bool) -> Option<(Self, Self)> {
        let text = self.text();
        let ends: Vec<_> =
            (1..text.len().min(max_bytes + 1)).filter(|at| text.is_char_boundary(*at)).collect();
        let fitting = ends.partition_point(|end| fits(&self.slice(0, *end)));
        let end = *ends.get(fitting.checked_sub(1)?)?;
        let near = |gap| text[..end].rfind(gap).filter(|at| *at > end / 2).map(|at| (at, at + 1));
        [near('\n'), near(' '), Some((end, end))]
            .into_iter()
            .flatten()
            .map(|(end, next)| (self.slice(0, end), self.slice(next, text.len())))
            .find(|(head, _)| fits(head))
    }

    /// The part between two places in [`Self::text`].
    fn slice(&self, from: usize, to: usize) -> Self {
        let spans = match self {
            Self::Code(code) => return Self::Code(code[from..to].into()),
            Self::Line(spans) => spans,
        };
        let mut start = 0;
        let within = spans.iter().filter_map(|Span { text, style }| {
            let place = |at: usize| at.saturating_sub(start).min(text.len());
            let kept = &text[place(from)..place(to)];
            start += text.len();
            (!kept.is_empty()).then(|| Span { text: kept.into(), style: style.clone() })
        });
        Self::Line(within.collect())
    }
}

//! A C or C++ file as tokens, without preprocessing.

use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// `<` and `>` stand alone, since editors split `<<<` and templates join `>>`.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        \\\r?\n | \r\n | //(?:\\\r?\n|[^\r\n])* | /\*(?s:.*?)(?:\*/|\z)
        | (?:u8|[uUL])?R"[^\s()\\"]*\(
        | "(?:\\\r\n|\\(?s:.)|[^"\\\r\n])*" | '(?:\\.|[^'\\\r\n])+'
        | \.?[0-9](?:[eEpP][+-]|'?[0-9A-Za-z_]|\.)*
        | [A-Za-z_$][0-9A-Za-z_$]*
        | :: | -> | && | \|\| | \+\+ | -- | [-+*/%&|^<>=!]= | [^\x20\t\x0b\x0c]"#;
    Regex::new(pattern).expect("it is tested")
});
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Indices of tokens.
pub type Span = Range<usize>;

pub struct Tokens {
    /// The file in ASCII, with every byte in its place, whatever its encoding.
    text: String,
    /// The bytes of each token: first the code, then each directive, with an empty token after each.
    places: Vec<Range<usize>>,
    /// Of a bracket, the other one.
    partners: Vec<Option<usize>>,
    /// The innermost bracket that is open at each token.
    parents: Vec<Option<usize>>,
    code: Span,
    pub directives: Vec<Directive>,
}

pub struct Directive {
    /// From the word after `#`.
    pub span: Span,
    /// With its line end.
    pub bytes: Range<usize>,
}

impl Tokens {
    pub fn of(bytes: &[u8]) -> Self {
        let ascii = |&byte: &u8| if byte.is_ascii() { char::from(byte) } else { '$' };
        let text: String = bytes.iter().map(ascii).collect();
        let start = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let (directive_lines, code_lines): (Vec<Line>, Vec<Line>) =
            lines(&text, start).into_iter().partition(|line| &text[line.places[0].clone()] == "#");

        let mut places: Vec<_> = code_lines.into_iter().flat_map(|line| line.places).collect();
        let code = 0..places.len();
        places.push(text.len()..text.len());
        let mut directives = Vec::new();
        for line in directive_lines {
            let (first, bytes) = (places.len(), line.places[0].start..line.end);
            places.extend(line.places.into_iter().skip(1));
            directives.push(Directive { span: first..places.len(), bytes });
            places.push(line.end..line.end);
        }
        let (partners, parents) = match_brackets(&text, &places);
        Self { text, places, partners, parents, code, directives }
    }

    pub fn all(&self) -> Span {
        0..self.places.len()
    }

    /// Empty where the code or a directive ends.
    pub fn word(&self, index: usize) -> &str {
        self.places.get(index).map_or("", |place| &self.text[place.clone()])
    }

    pub fn before(&self, index: usize) -> &str {
        index.checked_sub(1).map_or("", |index| self.word(index))
    }

    pub fn words(&self, span: Span) -> impl Iterator<Item = &str> {
        span.map(|index| self.word(index))
    }

    pub fn has(&self, span: Span, word: &str) -> bool {
        self.words(span).any(|own| own == word)
    }

    pub fn are_at(&self, index: usize, words: &[&str]) -> bool {
        self.words(index..index + words.len()).eq(words.iter().copied())
    }

    pub fn is_name(&self, index: usize) -> bool {
        let word = self.word(index);
        word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && !word.ends_with('"')
    }

    pub fn offset(&self, index: usize) -> usize {
        self.places.get(index).map_or(self.text.len(), |place| place.start)
    }

    /// `span` is not empty.
    pub fn bytes(&self, span: &Span) -> Range<usize> {
        self.places[span.start].start..self.places[span.end - 1].end
    }

    pub fn text(&self, bytes: Range<usize>) -> &str {
        &self.text[bytes]
    }

    pub fn parent(&self, index: usize) -> Option<usize> {
        self.parents.get(index).copied().flatten()
    }

    pub fn directive_at(&self, index: usize) -> Option<&Directive> {
        let place = self.directives.partition_point(|own| own.span.end <= index);
        self.directives.get(place).filter(|own| own.span.contains(&index))
    }

    /// Whether no bracket of the code is open at this byte.
    pub fn is_top_level(&self, offset: usize) -> bool {
        let next = self.places[self.code.clone()].partition_point(|place| place.start < offset);
        self.parent(next).is_none()
    }

    /// What stands between the bracket that opens at `index` and its partner.
    pub fn inside(&self, index: usize) -> Option<Span> {
        let close = self.partners.get(index).copied().flatten()?;
        (close > index).then_some(index + 1..close)
    }

    /// The token after this one, or after the brackets that it opens.
    pub fn skip(&self, index: usize) -> usize {
        self.inside(index).map_or(index, |inside| inside.end) + 1
    }

    /// The tokens from `start` on that lie in no further brackets, up to the end of the statement
    /// or of the brackets around it.
    pub fn level(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |&index| Some(self.skip(index)))
            .take_while(|&index| !matches!(self.word(index), "" | ";" | ")" | "]" | "}"))
    }

    /// The first token of the statement or declaration that has `index`.
    pub fn statement_start(&self, index: usize) -> usize {
        (0..=index).rfind(|&own| matches!(self.before(own), "" | ";" | "{" | "}")).unwrap_or(0)
    }

    /// The expression from `start` up to a comma or the end of its statement.
    pub fn expression(&self, start: usize) -> Span {
        let mut end = start;
        for index in self.level(start) {
            if index < end {
                continue;
            }
            if self.word(index) == "," {
                break;
            }
            end = self.template_arguments(index).map_or(self.skip(index), |inside| inside.end + 1);
        }
        start..end
    }

    /// Splits at commas.
    pub fn list(&self, span: Span) -> Vec<Span> {
        let (mut items, mut start) = (Vec::new(), span.start);
        while start < span.end {
            let end = self.expression(start).end.min(span.end);
            items.push(start..end);
            start = end + 1;
        }
        items
    }

    /// What stands between the `<` at `index` and its `>`, unless it seems to be an operator.
    pub fn template_arguments(&self, index: usize) -> Option<Span> {
        if self.word(index) != "<" || self.word(index + 1) == "<" || self.before(index) == "<" {
            return None;
        }
        let mut depth = 0;
        for own in self.level(index) {
            match self.word(own) {
                "<" => depth += 1,
                ">" if depth == 1 => return Some(index + 1..own),
                ">" => depth -= 1,
                "?" | "&&" | "||" | "{" => break,
                _ => {}
            }
        }
        None
    }
}

/// A line with at least one token, and the lines that continue it.
struct Line {
    places: Vec<Range<usize>>,
    end: usize,
}

fn lines(text: &str, mut offset: usize) -> Vec<Line> {
    let (mut lines, mut places) = (Vec::new(), Vec::new());
    while let Some(found) = TOKEN.find_at(text, offset) {
        let word = found.as_str();
        offset = found.end();
        if let Some((_, delimiter)) = word.strip_suffix('(').and_then(|raw| raw.split_once("R\"")) {
            let close = format!("){delimiter}\"");
            offset = text[offset..].find(&close).map_or(text.len(), |at| offset + at + close.len());
        }
        if word.starts_with(['\r', '\n']) {
            lines.push(Line { places: std::mem::take(&mut places), end: offset });
        } else if !["//", "/*", "\\"].iter().any(|start| word.starts_with(start)) {
            places.push(found.start()..offset);
        }
    }
    lines.push(Line { places, end: text.len() });
    lines.retain(|line| !line.places.is_empty());
    lines
}

/// The partners and the parents. A bracket stays alone where branches of `#if` each open it.
fn match_brackets(text: &str, places: &[Range<usize>]) -> (Vec<Option<usize>>, Vec<Option<usize>>) {
    let (mut partners, mut parents) = (vec![None; places.len()], Vec::new());
    let mut open: Vec<usize> = Vec::new();
    for (index, place) in places.iter().enumerate() {
        parents.push(open.last().copied());
        match &text[place.clone()] {
            "(" | "[" | "{" => open.push(index),
            ")" | "]" | "}" => {
                if let Some(partner) = open.pop() {
                    (partners[index], partners[partner]) = (Some(partner), Some(index));
                }
            }
            "" => open.clear(),
            _ => {}
        }
    }
    (partners, parents)
}

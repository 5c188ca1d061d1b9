//! From text to an [`Expression`]. The syntax is Rust's, with its literals and comments.

use super::write::{COMPARISON, FUNCTIONS, SIGNS, UNARY};
use super::{Expression, Operator};

const MOST_BYTES: usize = 16 << 10;
/// The parser and an evaluation recurse once for each level, on an ordinary stack.
const MOST_LEVELS: usize = 1000;
const TOO_LONG: &str = "the expression is too long; split it";
const SYNTAX: &str =
    "use whole numbers, names, + - * / %, comparisons, && || !, min, max and ceil_div";

type Parsed = Result<Expression, String>;

struct Parser<'a> {
    rest: &'a str,
    named: &'a mut dyn FnMut(&str) -> Parsed,
}

impl Expression {
    /// `named` says what a name stands for. An error names the fix.
    pub fn parse(text: &str, named: &mut dyn FnMut(&str) -> Parsed) -> Parsed {
        if text.len() > MOST_BYTES {
            return Err(TOO_LONG.to_owned());
        }
        let mut parser = Parser { rest: text, named };
        parser.advance(0);
        let expression = parser.expression(0, 0)?;
        if parser.rest.is_empty() { Ok(expression) } else { Err(no_expression()) }
    }
}

impl Parser<'_> {
    /// As far as its signs have at least `least_precedence`. It lies `depth` brackets or signs deep.
    fn expression(&mut self, least_precedence: u8, depth: usize) -> Parsed {
        let (mut left, mut is_comparison) = (self.operand(depth)?, false);
        while let Some(&(operator, sign, precedence)) =
            SIGNS.iter().find(|(_, sign, _)| self.rest.starts_with(sign))
            && precedence >= least_precedence
        {
            // `a < b < c` does not mean what it seems to.
            if is_comparison && precedence == COMPARISON {
                return Err(no_expression());
            }
            is_comparison = precedence == COMPARISON;
            self.advance(sign.len());
            left = joined(left, operator, self.expression(precedence + 1, depth + 1)?)?;
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Parsed {
        if depth > MOST_LEVELS {
            return Err(TOO_LONG.to_owned());
        }
        if self.take('(') {
            let inner = self.expression(0, depth + 1)?;
            return if self.take(')') { Ok(inner) } else { Err(no_expression()) };
        }
        let operator = if self.take('-') {
            Operator::Subtract
        } else if self.take('!') {
            Operator::Equal
        } else {
            return self.word(depth);
        };
        match (operator, self.expression(UNARY, depth + 1)?) {
            (Operator::Subtract, Expression::Number(number @ 0..)) => {
                Ok(Expression::Number(-number))
            }
            (_, inner) => joined(Expression::Number(0), operator, inner),
        }
    }

    /// A number, a name or a call.
    fn word(&mut self, depth: usize) -> Parsed {
        let is_in_word = |character: char| character.is_alphanumeric() || "_.".contains(character);
        let word = &self.rest[..self.rest.len() - self.rest.trim_start_matches(is_in_word).len()];
        self.advance(word.len());
        match word {
            "" => Err(no_expression()),
            "false" => Ok(Expression::Number(0)),
            "true" => Ok(Expression::Number(1)),
            _ if word.contains('.') => Err(SYNTAX.to_owned()),
            _ if word.as_bytes()[0].is_ascii_digit() => number(word),
            _ if self.take('(') => self.call(word, depth),
            _ => (self.named)(word),
        }
    }

    /// From after the opening bracket.
    fn call(&mut self, name: &str, depth: usize) -> Parsed {
        let Some(&(operator, _)) = FUNCTIONS.iter().find(|(_, known)| *known == name) else {
            return Err(format!("there is no function `{name}`; use min, max or ceil_div"));
        };
        let mut arguments = Vec::new();
        while !self.take(')') {
            arguments.push(self.expression(0, depth + 1)?);
            if !self.take(',') && !self.rest.starts_with(')') {
                return Err(no_expression());
            }
        }
        let takes_more = operator != Operator::CeilDiv && arguments.len() > 2;
        if arguments.len() != 2 && !takes_more {
            return Err(format!("`{name}` takes two arguments"));
        }
        let mut result = arguments.remove(0);
        for argument in arguments {
            result = joined(result, operator, argument)?;
        }
        Ok(result)
    }

    /// Passes over `sign` if that comes next.
    fn take(&mut self, sign: char) -> bool {
        let is_next = self.rest.starts_with(sign);
        if is_next {
            self.advance(sign.len_utf8());
        }
        is_next
    }

    /// Passes over so many `bytes`, and the spaces and comments after them.
    fn advance(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
        while let Some(after) = after_comment(self.rest) {
            self.rest = after.trim_start();
        }
    }
}

fn after_comment(text: &str) -> Option<&str> {
    match text.strip_prefix("//") {
        Some(line) => Some(line.split_once('\n').unwrap_or_default().1),
        None => Some(text.strip_prefix("/*")?.split_once("*/")?.1),
    }
}

fn joined(left: Expression, operator: Operator, right: Expression) -> Parsed {
    let expression = left.join(operator, right);
    if expression.levels() > MOST_LEVELS { Err(TOO_LONG.to_owned()) } else { Ok(expression) }
}

fn number(word: &str) -> Parsed {
    let word = word.replace('_', "");
    let (radix, digits) = match word.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ => (10, &*word),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(SYNTAX.to_owned());
    }
    let number = i64::from_str_radix(digits, radix);
    number.map(Expression::Number).map_err(|_| "a number exceeds 64 bits".to_owned())
}

fn no_expression() -> String {
    format!("this is no expression; {SYNTAX}")
}

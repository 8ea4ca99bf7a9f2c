//! Reads a formula, by recursive descent.
//!
//! ```text
//! sum     = product { (+ | -) product }
//! product = signed { (* | /) signed }
//! signed  = (+ | -) signed | atom [ (^ | **) signed ]
//! atom    = number | name | name ( sum [ , sum ] ) | ( sum )
//! ```

use std::{f64::consts::PI, fmt::Display};

use super::{Expression, Function, Node, Operator};

const MAX_CHARACTERS: usize = 1000;
const MAX_DEPTH: usize = 64;

const PI_NAMES: [&str; 2] = ["pi", "π"];
const FUNCTIONS: [(&str, Function); 9] = [
    ("abs", Function::Abs),
    ("floor", Function::Floor),
    ("sqrt", Function::Sqrt),
    ("exp", Function::Exp),
    ("log", Function::Log),
    ("sin", Function::Sin),
    ("cos", Function::Cos),
    ("asin", Function::Asin),
    ("acos", Function::Acos),
];
const OF_TWO: [(&str, Operator); 2] = [("min", Operator::Min), ("max", Operator::Max)];

/// A node's place, or the problem, for the caller to attribute.
type Parsed = Result<usize, String>;

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    variables: &'a [&'a str],
    depth: usize,
    expression: Expression,
}

impl Expression {
    pub fn parse(text: &str, variables: &[&str]) -> Result<Self, String> {
        if text.chars().nth(MAX_CHARACTERS).is_some() {
            return Err(format!("the formula is longer than {MAX_CHARACTERS} characters"));
        }
        let text = &text.replace('−', "-");
        let expression = Self::default();
        let mut parser = Parser { text, rest: text.trim_start(), variables, depth: 0, expression };
        parser.sum()?;
        if !parser.rest.is_empty() {
            return Err(parser.at(parser.rest, "expected an operator"));
        }
        Ok(parser.expression)
    }

    /// Whether every formula has this name.
    #[cfg(feature = "lab")]
    pub fn knows(name: &str) -> bool {
        [&PI_NAMES[..], &FUNCTIONS.map(|it| it.0), &OF_TWO.map(|it| it.0)].concat().contains(&name)
    }

    pub fn is_part_of_a_name(symbol: char) -> bool {
        symbol.is_alphanumeric() || symbol == '_'
    }
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Parsed {
        self.chain([("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.chain([("*", Operator::Multiply), ("/", Operator::Divide)], Self::signed)
    }

    fn chain(&mut self, signs: [(&str, Operator); 2], part: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.rest;
        let mut left = part(self)?;
        while let Some(&(_, operator)) = signs.iter().find(|(sign, _)| self.take(sign)) {
            let right = part(self)?;
            left = self.push(start, Node::Binary(operator, left, right))?;
        }
        Ok(left)
    }

    fn signed(&mut self) -> Parsed {
        let start = self.rest;
        self.depth += 1;
        let place = if self.depth > MAX_DEPTH {
            return Err(self.at(start, "it nests too deeply"));
        } else if self.take("+") {
            self.signed()?
        } else if self.take("-") {
            let operand = self.signed()?;
            self.push(start, Node::Unary(Function::Negate, operand))?
        } else {
            self.power()?
        };
        self.depth -= 1;
        Ok(place)
    }

    fn power(&mut self) -> Parsed {
        let start = self.rest;
        let base = self.atom()?;
        if !(self.take("^") || self.take("**")) {
            return Ok(base);
        }
        let exponent = self.signed()?;
        self.push(start, Node::Binary(Operator::Power, base, exponent))
    }

    fn atom(&mut self) -> Parsed {
        let start = self.rest;
        let node = match start.chars().next() {
            Some('(') => return self.between("(", ")"),
            Some('0'..='9' | '.') => Node::Constant(self.number()?),
            Some(letter) if letter.is_alphabetic() => self.named()?,
            _ => return Err(self.at(start, "expected a number, a name or (")),
        };
        self.push(start, node)
    }

    fn number(&mut self) -> Result<f64, String> {
        let start = self.rest;
        let mut last = ' ';
        let digits = self.take_while(|next| {
            let follows_e = matches!(std::mem::replace(&mut last, next), 'e' | 'E');
            matches!(next, '0'..='9' | '.' | 'e' | 'E') || (follows_e && matches!(next, '+' | '-'))
        });
        digits.parse().map_err(|_| self.at(start, format_args!("{digits:?} is not a number")))
    }

    fn named(&mut self) -> Result<Node, String> {
        let start = self.rest;
        let name = self.take_while(Expression::is_part_of_a_name);
        if let Some(variable) = self.variables.iter().position(|&it| it == name) {
            Ok(Node::Variable(variable))
        } else if PI_NAMES.contains(&name) {
            Ok(Node::Constant(PI))
        } else if let Some(&(_, function)) = FUNCTIONS.iter().find(|it| it.0 == name) {
            Ok(Node::Unary(function, self.between("(", ")")?))
        } else if let Some(&(_, operator)) = OF_TWO.iter().find(|it| it.0 == name) {
            Ok(Node::Binary(operator, self.between("(", ",")?, self.between("", ")")?))
        } else {
            let known =
                [self.variables, &["pi"], &FUNCTIONS.map(|it| it.0), &OF_TWO.map(|it| it.0)];
            Err(self.at(start, format_args!("{name:?} is none of {}", known.concat().join(", "))))
        }
    }

    fn between(&mut self, open: &str, close: &str) -> Parsed {
        self.expect(open)?;
        let place = self.sum()?;
        self.expect(close).map(|()| place)
    }

    fn expect(&mut self, sign: &str) -> Result<(), String> {
        if self.take(sign) {
            Ok(())
        } else {
            Err(self.at(self.rest, format_args!("expected {sign}")))
        }
    }

    fn take(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn take_while(&mut self, mut belongs: impl FnMut(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|next| !belongs(next)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        taken
    }

    fn push(&mut self, start: &str, node: Node) -> Parsed {
        let place = self.expression.push(node);
        match self.expression.constant(place) {
            Some(value) if !value.is_finite() => {
                Err(self.at(start, "the value is not a finite number"))
            }
            _ => Ok(place),
        }
    }

    /// Places a problem where the text has this `rest` left.
    fn at(&self, rest: &str, problem: impl Display) -> String {
        let character = self.text[..self.text.len() - rest.len()].chars().count() + 1;
        format!("in {:?} at character {character}, {problem}", self.text)
    }
}

//! Formulas that users write: of a kernel, a spectrum or a sequence of steps.
//!
//! Text is parsed into a list of operations. Whatever evaluates a formula, a shader included, is
//! made from that list, and never sees the text.

#[cfg(feature = "lab")]
mod factors;
mod parse;
mod wgsl;

/// A formula in some variables. Each node refers to earlier ones, and the last is the result.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expression(Vec<Node>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    Constant(f64),
    Variable(usize),
    Unary(Function, usize),
    Binary(Operator, usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    Negate,
    Abs,
    Floor,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Asin,
    Acos,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Min,
    Max,
}

impl Expression {
    /// Adds a node and returns its place. An operation on constants is done at once.
    pub fn push(&mut self, node: Node) -> usize {
        let folded = match node {
            Node::Unary(function, a) => self.constant(a).map(|a| function.apply(a)),
            Node::Binary(operator, a, b) => {
                self.constant(a).zip(self.constant(b)).map(|(a, b)| operator.apply(a, b))
            }
            _ => None,
        };
        self.0.push(folded.map_or(node, Node::Constant));
        self.0.len() - 1
    }

    pub fn uses(&self, variable: usize) -> bool {
        self.0.contains(&Node::Variable(variable))
    }

    /// The formula with these values for its variables from the `first` on.
    #[cfg(feature = "lab")]
    pub fn bound(&self, first: usize, values: &[f64]) -> Self {
        let mut bound = Self::default();
        for &node in &self.0 {
            bound.push(match node {
                Node::Variable(index) if index >= first => Node::Constant(values[index - first]),
                other => other,
            });
        }
        bound
    }

    /// About how many arithmetic operations one value takes.
    pub fn cost(&self) -> usize {
        let cost = |node: &Node| match node {
            Node::Constant(_) | Node::Variable(_) => 0,
            Node::Unary(Function::Asin | Function::Acos, _) => 96,
            Node::Unary(Function::Exp | Function::Log | Function::Sin | Function::Cos, _)
            | Node::Binary(Operator::Power, ..) => 16,
            _ => 1,
        };
        self.0.iter().map(cost).sum()
    }

    pub fn evaluate(&self, variables: &[f64]) -> f64 {
        self.evaluate_each(|variable| [variables[variable]])[0]
    }

    /// Evaluates at `N` places at once, which spreads the cost of going through the nodes.
    #[inline(always)]
    pub fn evaluate_each<const N: usize>(&self, variable: impl Fn(usize) -> [f64; N]) -> [f64; N] {
        let mut values: Vec<[f64; N]> = Vec::with_capacity(self.0.len());
        for &node in &self.0 {
            values.push(match node {
                Node::Constant(value) => [value; N],
                Node::Variable(index) => variable(index),
                Node::Unary(function, a) => values[a].map(|a| function.apply(a)),
                Node::Binary(operator, a, b) => {
                    std::array::from_fn(|i| operator.apply(values[a][i], values[b][i]))
                }
            });
        }
        values.pop().unwrap_or([f64::NAN; N])
    }

    fn constant(&self, place: usize) -> Option<f64> {
        if let Node::Constant(value) = self.0[place] { Some(value) } else { None }
    }
}

// Through `libm`, so that a formula has the same value on every platform.
impl Function {
    #[inline(always)]
    fn apply(self, a: f64) -> f64 {
        match self {
            Self::Negate => -a,
            Self::Abs => a.abs(),
            Self::Floor => a.floor(),
            Self::Sqrt => a.sqrt(),
            Self::Exp => libm::exp(a),
            Self::Log => libm::log(a),
            Self::Sin => libm::sin(a),
            Self::Cos => libm::cos(a),
            // Rounding takes the dot product of two unit vectors past 1.
            Self::Asin => libm::asin(a.clamp(-1.0, 1.0)),
            Self::Acos => libm::acos(a.clamp(-1.0, 1.0)),
        }
    }
}

impl Operator {
    #[inline(always)]
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power if b == 2.0 => a * a,
            Self::Power => libm::pow(a, b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> Result<f64, String> {
        Ok(Expression::parse(text, &["t", "n"])?.evaluate(&[3.0, 100.0]))
    }

    #[test]
    fn formulas_read_as_in_mathematics() {
        for (text, expected) in [
            ("1 + 2*t - n/4/5", 2.0),
            ("-t^2", -9.0),
            ("2^t^2", 512.0),
            ("n**-0.5", 0.1),
            ("max(t, 1e1) − min(t, .5E+1)", 7.0),
            ("floor(sqrt(n + 1)) * abs(1 - t)", 20.0),
            ("exp(log(1)) + cos(0) + sin(0 * pi)", 2.0),
            ("acos(-t) / asin(1)", 2.0),
        ] {
            assert_eq!(value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn a_malformed_formula_is_refused_with_its_place() {
        let deep = "(".repeat(200) + "t" + &")".repeat(200);
        for (text, problem) in [
            ("1 +", "at character 4, expected a number, a name or ("),
            ("(t", "at character 3, expected )"),
            ("2t", "at character 2, expected an operator"),
            ("min(t)", "at character 6, expected ,"),
            ("t + x", "at character 5, \"x\" is none of t, n, pi"),
            ("t); } fn evil() { (1", "at character 2, expected an operator"),
            ("t + log(0)", "at character 5, the value is not a finite number"),
            ("1.2.3", "at character 1, \"1.2.3\" is not a number"),
            (&deep, "nests too deeply"),
            (&"t+".repeat(5000), "is longer than 1000 characters"),
        ] {
            let error = value(text).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}

//! Writes a formula as WGSL, for `shaders/elementary.wgsl`.

use super::{Expression, Function, Node, Operator};

/// Whole powers up to this are products, which unlike a logarithm take a negative base.
const MAX_PRODUCT: f64 = 64.0;

impl Expression {
    /// The body of a function that returns a `Quad`, where each variable is the `Quad` `x`.
    pub fn wgsl(&self) -> String {
        let line = |(place, &node)| format!("    let n{place} = {};\n", self.spell(node));
        let lines: String = self.0.iter().enumerate().map(line).collect();
        format!("{lines}    return n{};\n", self.0.len() - 1)
    }

    fn spell(&self, node: Node) -> String {
        match node {
            // A literal beyond the range of `f32` would not compile.
            Node::Constant(value) => format!("Quad(real({:e}))", value.clamp(-3e38, 3e38)),
            Node::Variable(_) => "x".into(),
            Node::Unary(function, a) => match function {
                Function::Negate => format!("-n{a}"),
                Function::Abs => format!("abs(n{a})"),
                Function::Floor => format!("floor(n{a})"),
                Function::Sqrt => format!("sqrt(n{a})"),
                Function::Exp => format!("exponential(n{a})"),
                Function::Log => format!("logarithm(n{a})"),
                Function::Sin => format!("sine_of_turns(n{a} * (0.5 / PI))"),
                Function::Cos => format!("cosine_of_turns(n{a} * (0.5 / PI))"),
                Function::Asin => format!("arcsine(n{a})"),
                Function::Acos => format!("0.5 * PI - arcsine(n{a})"),
            },
            Node::Binary(operator, a, b) => match operator {
                Operator::Add => format!("n{a} + n{b}"),
                Operator::Subtract => format!("n{a} - n{b}"),
                Operator::Multiply => format!("n{a} * n{b}"),
                Operator::Divide => format!("n{a} / n{b}"),
                Operator::Min => format!("min(n{a}, n{b})"),
                Operator::Max => format!("max(n{a}, n{b})"),
                Operator::Power => match self.constant(b) {
                    Some(power) if power.fract() == 0.0 && power.abs() <= MAX_PRODUCT => {
                        let product = format!(
                            "(Quad(1.0){})",
                            format!(" * n{a}").repeat(power.abs() as usize)
                        );
                        if power < 0.0 { format!("1.0 / {product}") } else { product }
                    }
                    _ => format!("exponential(n{b} * logarithm(n{a}))"),
                },
            },
        }
    }
}

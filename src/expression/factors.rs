//! Writes a product as two factors, which have no variable in common.

use super::{Expression, Node, Operator};

impl Expression {
    /// The factor without the `chosen` variables, and the one with no others, if it is such a product.
    pub fn factors(&self, chosen: &[usize]) -> Option<[Self; 2]> {
        let factor = |is_chosen: bool| {
            // The nodes that the factor shares with the whole keep their places.
            let mut factor = self.clone();
            let place = factor.keep(self.0.len() - 1, chosen, is_chosen)?;
            Some(factor.subtree(place))
        };
        Some([factor(false)?, factor(true)?])
    }

    /// Adds the product at a place, with 1 for each factor of the other kind.
    fn keep(&mut self, place: usize, chosen: &[usize], is_chosen: bool) -> Option<usize> {
        let part = self.subtree(place);
        let has_chosen = chosen.iter().any(|&variable| part.uses(variable));
        let is_other = |node: &Node| matches!(node, Node::Variable(it) if !chosen.contains(it));
        match self.0[place] {
            Node::Binary(operator @ (Operator::Multiply | Operator::Divide), a, b) => {
                let a = self.keep(a, chosen, is_chosen)?;
                let b = self.keep(b, chosen, is_chosen)?;
                Some(self.push(Node::Binary(operator, a, b)))
            }
            _ if has_chosen && part.0.iter().any(is_other) => None,
            _ if has_chosen == is_chosen => Some(place),
            _ => Some(self.push(Node::Constant(1.0))),
        }
    }

    fn subtree(&self, place: usize) -> Self {
        let mut subtree = Self::default();
        subtree.append(self, place);
        subtree
    }

    fn append(&mut self, other: &Self, place: usize) -> usize {
        let node = match other.0[place] {
            Node::Unary(function, a) => Node::Unary(function, self.append(other, a)),
            Node::Binary(operator, a, b) => {
                Node::Binary(operator, self.append(other, a), self.append(other, b))
            }
            leaf => leaf,
        };
        self.push(node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn factors(text: &str) -> Option<[f64; 2]> {
        let factors = Expression::parse(text, &["t", "j"]).unwrap().factors(&[1])?;
        Some(factors.map(|factor| factor.evaluate(&[3.0, 4.0])))
    }

    #[test]
    fn constants_go_with_the_other_variables() {
        assert_eq!(factors("2 / sqrt(j) * (1 + t)"), Some([8.0, 0.5]));
        assert_eq!(factors("t / (2 * (j + 4))"), Some([1.5, 0.125]));
        assert_eq!(factors("min(j, 2)"), Some([1.0, 2.0]));
        assert_eq!(factors("2 / (t + j)"), None);
    }
}

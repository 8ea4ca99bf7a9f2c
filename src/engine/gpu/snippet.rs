//! Checks a user's WGSL on its own, so that it cannot reach our buffers or slow our loops unasked.

use wgpu::naga::{self, Expression, Statement};

use crate::{Error, Result, error::one_line};

/// The checks at run time that some code cannot do without.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Needs {
    pub bounds_checks: bool,
    pub loop_bounding: bool,
    pub division_checks: bool,
}

/// `wgsl` is a whole module, with the user's code and all that it may use.
pub(super) fn examine(wgsl: &str) -> Result<Needs> {
    let refuse = |problem: String| {
        Error::setting("kernel", format!("its WGSL does not compile: {}", one_line(&problem)))
    };
    let module = naga::front::wgsl::parse_str(wgsl).map_err(|error| refuse(error.to_string()))?;
    let mut validator =
        naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all());
    validator.validate(&module).map_err(|error| refuse(error.emit_to_string(wgsl)))?;
    if !module.global_variables.is_empty() || !module.entry_points.is_empty() {
        return Err(refuse("it must be the body of one function".into()));
    }
    let functions = || module.functions.iter().map(|(_, function)| function);
    let mut expressions = functions().flat_map(|function| function.expressions.iter());
    Ok(Needs {
        division_checks: true,
        bounds_checks: expressions.any(|(_, it)| matches!(it, Expression::Access { .. })),
        loop_bounding: functions().any(|function| has_loop(&function.body)),
    })
}

fn has_loop(block: &naga::Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Loop { .. } => true,
        Statement::Block(inner) => has_loop(inner),
        Statement::If { accept, reject, .. } => has_loop(accept) || has_loop(reject),
        Statement::Switch { cases, .. } => cases.iter().any(|case| has_loop(&case.body)),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_keeps_only_the_checks_that_it_needs() {
        let needs = |body| examine(&format!("fn custom(s: f32) -> f32 {{ {body} }}"));
        let with = |bounds_checks, loop_bounding| Needs {
            bounds_checks,
            loop_bounding,
            division_checks: true,
        };
        assert_eq!(needs("return 1.0 / (1.0 + s);").unwrap(), with(false, false));
        assert_eq!(needs("var a = array(s, 1.0); return a[u32(s)];").unwrap(), with(true, false));
        assert_eq!(
            needs("var x = s; if s > 0.0 { while x > 1.0 { x /= 2.0; } } return x;").unwrap(),
            with(false, true)
        );
        assert!(needs("return upload[0];").unwrap_err().to_string().contains("upload"));
    }
}

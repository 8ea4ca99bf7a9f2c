//! A fitted model: what it holds, and how it predicts.
//!
//! A [`Regressor`] is a [`ModelSpec`], which holds every choice, in front of one learner. One that
//! follows drift also has a [`live`] part, and one of dated rows an [`extrapolation`]. Nothing here
//! tunes or learns rows: `fit` and `online` do.

mod adaptation;
mod extrapolation;
mod live;
mod merge;
mod novelty;
mod predict;
mod regressor;
mod retuning;
mod slope;
mod spec;

pub use self::regressor::Regressor;
pub(crate) use self::{
    adaptation::{Adaptation, Retention},
    extrapolation::Extrapolation,
    live::Forecast,
    novelty::{HiddenError, NewLevels, References, hidden_errors},
    regressor::{Diagnostics, History},
    retuning::{Retuning, WarmUp, late_mean},
    slope::slopes_of,
    spec::ModelSpec,
};

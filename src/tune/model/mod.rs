//! A fitted model: what it holds, and how it predicts.
//!
//! A [`Regressor`] is a [`ModelSpec`], which holds every choice, in front of one learner. One that
//! follows drift also has a [`live`] part. Nothing here tunes or learns rows: `fit` and `online`
//! do.

mod adaptation;
mod live;
mod merge;
mod regressor;
mod slope;
mod spec;

pub use self::regressor::Regressor;
pub(crate) use self::{
    adaptation::{Adaptation, Retention},
    live::{ConfirmedRows, DriftDetector, MAX_DELAY},
    regressor::{Diagnostics, History},
    slope::slopes_of,
    spec::ModelSpec,
};

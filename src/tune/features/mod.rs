//! From a row's columns to the vector that the kernel sees.
//!
//! [`encoding`] makes numbers of categories, dates and missing values. A [`Transform`] then maps
//! those numbers: it is learned by [`metric`] for points, and by [`whitening`] for curves.

mod encoding;
mod metric;
mod transform;
mod whitening;

pub(crate) use self::{
    encoding::{Draft, FeatureEncoding, LevelTable},
    metric::{Descent, MetricParts, Pool},
    transform::{Transform, Trend},
    whitening::{Whitening, grid_length},
};

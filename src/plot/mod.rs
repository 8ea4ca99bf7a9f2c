//! Line charts as SVG.
//!
//! ```
//! use kernstream::plot::{Chart, ChartSeries};
//!
//! let errors = [(10.0, 0.5), (100.0, 0.16), (1000.0, 0.05)];
//! let svg = Chart::new("Learning curve", "samples", "error")
//!     .log_x()
//!     .log_y()
//!     .with(ChartSeries::line("measured", errors).band(errors.map(|(n, e)| (n, 0.9 * e, 1.1 * e))))
//!     .to_svg()?;
//! assert!(svg.contains("measured"));
//! # Ok::<(), kernstream::Error>(())
//! ```

mod axis;
mod chart;
mod legend;
mod render;
mod style;

pub use chart::{Chart, ChartSeries};
pub use render::panels;

//! Results of other papers, as studies. Only their set-ups are used, and none of their printed
//! numbers.
//!
//! A new paper is a variant of [`Paper`], and has a file of its own if it needs a sampler, or a
//! figure of its own.

mod lin;
mod lin_rosasco;
mod paper;
mod yuan_cai;

pub use paper::Paper;

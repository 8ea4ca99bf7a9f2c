//! One face for a finished regressor and for a stream.

use std::sync::OnceLock;

use kernstream::{
    Compute, Result,
    tune::{Layout, Notice, Regressor, Rows, Score, Stream, Trace},
};

#[derive(Clone)]
pub enum State {
    Fitted(Box<Regressor>),
    /// A stream, and what it would finish as now, once that has been asked for.
    Streaming(Box<Stream>, OnceLock<Box<Regressor>>),
}

impl From<Regressor> for State {
    fn from(regressor: Regressor) -> Self {
        Self::Fitted(regressor.into())
    }
}

impl From<Stream> for State {
    fn from(stream: Stream) -> Self {
        Self::Streaming(stream.into(), OnceLock::new())
    }
}

impl State {
    pub fn from_bytes(bytes: &[u8], is_stream: bool, compute: &Compute) -> Result<Self> {
        if is_stream {
            Stream::from_bytes(bytes, compute).map(Self::from)
        } else {
            Regressor::from_bytes(bytes, compute).map(Self::from)
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Fitted(regressor) => regressor.to_bytes(),
            Self::Streaming(stream, _) => stream.to_bytes(),
        }
    }

    /// The model as it stands. Asking never changes what a stream goes on to learn.
    pub fn regressor(&self) -> Result<&Regressor> {
        Ok(match self {
            Self::Fitted(regressor) => regressor,
            Self::Streaming(stream, finished) => {
                match stream.live_model().or(finished.get().map(Box::as_ref)) {
                    Some(regressor) => regressor,
                    None => stream.clone().finish().map(|it| finished.get_or_init(|| it.into()))?,
                }
            }
        })
    }

    /// Predicts without finishing a stream, and so at the cost of a row.
    pub fn predict_next(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        match self {
            Self::Fitted(regressor) => regressor.predict(inputs),
            Self::Streaming(stream, _) => stream.predict(inputs),
        }
    }

    pub fn learn(&mut self, rows: Rows<'_>) -> Result<Trace> {
        match self {
            Self::Fitted(regressor) => regressor.partial_fit(rows),
            Self::Streaming(stream, finished) => {
                finished.take();
                stream.learn(rows)
            }
        }
    }

    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        match self {
            Self::Fitted(regressor) => regressor.set_compute(compute),
            Self::Streaming(stream, finished) => {
                finished.take();
                stream.set_compute(compute)
            }
        }
    }

    pub fn layout(&self) -> &Layout {
        match self {
            Self::Fitted(regressor) => regressor.layout(),
            Self::Streaming(stream, _) => stream.layout(),
        }
    }

    pub fn samples(&self) -> u64 {
        self.score().samples
    }

    pub fn score(&self) -> Score {
        match self {
            Self::Fitted(regressor) => regressor.score(),
            Self::Streaming(stream, _) => stream.score(),
        }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        match self {
            Self::Fitted(regressor) => regressor.take_notices(),
            Self::Streaming(stream, _) => stream.take_notices(),
        }
    }

    pub fn engine_notices(&self) -> Vec<Notice> {
        match self {
            Self::Fitted(regressor) => regressor.engine_notices(),
            Self::Streaming(stream, _) => stream.engine_notices(),
        }
    }
}

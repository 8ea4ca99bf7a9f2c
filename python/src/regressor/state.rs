//! One face for a finished regressor and for a stream.

use std::sync::OnceLock;

use kernstream::{
    Compute, Result, Schema,
    tune::{Interval, Layout, Notice, Regressor, Rows, Score, Stream, Trace},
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

    /// Predicts at the cost of a row, unless a delay holds back rows whose targets are known.
    pub fn predict_next(&self, inputs: &[f64]) -> Result<Vec<f64>> {
        match self {
            Self::Streaming(stream, _) if stream.delay() == 0 => stream.predict(inputs),
            _ => self.regressor()?.predict(inputs),
        }
    }

    /// Answers rows whose targets will come under these ids.
    pub fn ask(
        &mut self,
        inputs: &[f64],
        ids: &[String],
        level: Option<f64>,
    ) -> Result<Vec<Interval>> {
        self.as_stream(|stream| {
            level.map_or(Ok(()), |level| stream.set_interval(level))?;
            stream.ask(inputs, ids)
        })
    }

    pub fn learn(&mut self, rows: Rows<'_>, ids: Option<&[String]>, delay: usize) -> Result<Trace> {
        if let (Self::Fitted(regressor), 0) = (&mut *self, delay) {
            return regressor.partial_fit(rows);
        }
        self.as_stream(|stream| {
            stream.set_delay(delay)?;
            match ids {
                Some(ids) => stream.learn_by_id(rows, ids),
                None => stream.learn(rows),
            }
        })
    }

    pub fn set_schema(&mut self, schema: Schema) -> Result<()> {
        match self {
            Self::Fitted(regressor) => regressor.set_schema(schema),
            Self::Streaming(..) => self.as_stream(|stream| stream.set_schema(schema)),
        }
    }

    /// Changes the stream, which a fitted model first becomes.
    fn as_stream<T>(&mut self, change: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        match self {
            Self::Streaming(stream, finished) => {
                finished.take();
                change(stream)
            }
            Self::Fitted(regressor) => {
                let mut stream = Stream::continuing(Regressor::clone(regressor));
                if let Some(mut schema) = stream.layout().schema().cloned() {
                    schema.open_categories();
                    stream.set_schema(schema)?;
                }
                change(&mut stream).inspect(|_| *self = stream.into())
            }
        }
    }

    pub fn set_compute(&mut self, compute: Compute) -> Result<()> {
        match self {
            Self::Fitted(regressor) => regressor.set_compute(compute),
            Self::Streaming(..) => self.as_stream(|stream| stream.set_compute(compute)),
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
            Self::Streaming(stream, _) => stream.whole_score(),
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

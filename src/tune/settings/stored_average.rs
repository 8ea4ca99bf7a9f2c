//! The setting `average`, as model files hold it.
//!
//! Format 1 has a Boolean under `average`. Format 2 leaves that null, and names any kind of average
//! under `averaging`.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Averaging, Result};

#[derive(Serialize, Deserialize)]
struct StoredAverage {
    average: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    averaging: Option<Averaging>,
}

/// What yes and no stand for. Iterate t weighs t², so that the poor early ones count for little.
pub(super) fn usual_average(averages: bool) -> Averaging {
    if averages { Averaging::Power(2.0) } else { Averaging::Last }
}

pub(super) fn serialize<S: Serializer>(
    averaging: &Option<Averaging>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    StoredAverage { average: None, averaging: *averaging }.serialize(serializer)
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Averaging>, D::Error> {
    let StoredAverage { average, averaging } = StoredAverage::deserialize(deserializer)?;
    Ok(averaging.or(average.map(usual_average)))
}

//! What a column's stored values stand for, by the types of the Parquet specification.

use half::f16;
use jiff::SignedDuration;
use parquet::{
    basic::{ConvertedType as Converted, LogicalType as Logical, TimeUnit, Type as Physical},
    data_type::{ByteArray, Decimal},
    record::Field,
    schema::types::ColumnDescriptor,
};

use super::hints::Hint;
use crate::data::format::Value;

/// Turns a count of some unit into a length of time.
pub type Unit = fn(i64) -> SignedDuration;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// A boolean, a signed integer or a float, as it is stored.
    Plain,
    Unsigned,
    Half,
    Decimal {
        precision: i32,
        scale: i32,
    },
    /// A date or a timestamp, counted from 1970.
    Instant(Unit),
    /// A duration, or a time of day counted from midnight.
    Span(Unit),
    /// A time of day as its label, such as `12:30:00.000`.
    Clock(fn(i64) -> Field),
    Text,
    Uuid,
}

impl Meaning {
    /// What `column` holds, or why it is not read.
    pub fn of(column: &ColumnDescriptor, hint: Hint) -> Result<Self, &'static str> {
        // Old files have only a converted type, and new ones have it too wherever there is one.
        Ok(match (column.logical_type_ref(), column.converted_type()) {
            (Some(Logical::Time(time)), _) => Self::Span(unit(&time.unit)),
            (Some(Logical::Timestamp(stamp)), _) => Self::Instant(unit(&stamp.unit)),
            (Some(Logical::Float16), _) => Self::Half,
            (Some(Logical::Uuid), _) => Self::Uuid,
            (Some(Logical::Unknown), _) => Self::Plain,
            (Some(Logical::Geometry(_) | Logical::Geography(_)), _) => Err("holds geometries")?,
            (_, Converted::UTF8 | Converted::ENUM | Converted::JSON) => Self::Text,
            (_, Converted::BSON) => Err("holds BSON documents")?,
            (_, Converted::INTERVAL) => Err("holds intervals, whose months have no one length")?,
            (_, Converted::DECIMAL) => {
                Self::Decimal { precision: column.type_precision(), scale: column.type_scale() }
            }
            (_, Converted::DATE) => Self::Instant(|days| SignedDuration::from_hours(24 * days)),
            (_, Converted::TIME_MILLIS) => Self::Span(SignedDuration::from_millis),
            (_, Converted::TIME_MICROS) => Self::Span(SignedDuration::from_micros),
            (_, Converted::TIMESTAMP_MILLIS) => Self::Instant(SignedDuration::from_millis),
            (_, Converted::TIMESTAMP_MICROS) => Self::Instant(SignedDuration::from_micros),
            (
                _,
                Converted::UINT_8 | Converted::UINT_16 | Converted::UINT_32 | Converted::UINT_64,
            ) => Self::Unsigned,
            (_, Converted::INT_8 | Converted::INT_16 | Converted::INT_32 | Converted::INT_64) => {
                hint.integers.unwrap_or(Self::Plain)
            }
            (None, Converted::NONE) => match column.physical_type() {
                Physical::BOOLEAN | Physical::FLOAT | Physical::DOUBLE => Self::Plain,
                Physical::INT32 | Physical::INT64 => hint.integers.unwrap_or(Self::Plain),
                Physical::INT96 => Self::Instant(SignedDuration::from_micros),
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => Err("holds raw bytes")?,
            },
            _ => Err("holds a type that is not known")?,
        })
    }

    /// The meaning for a model that did not learn durations and times of day as seconds.
    pub fn as_stored(self, column: &ColumnDescriptor) -> Self {
        match (self, column.converted_type()) {
            (_, Converted::TIME_MILLIS) => Self::Clock(|count| Field::TimeMillis(count as i32)),
            (_, Converted::TIME_MICROS) => Self::Clock(Field::TimeMicros),
            (Self::Span(_), _) => Self::Plain,
            _ => self,
        }
    }

    pub fn is_number(self) -> bool {
        !matches!(self, Self::Instant(_) | Self::Text | Self::Uuid)
    }

    pub fn of_i32(self, stored: i32) -> Value {
        match self {
            Self::Unsigned => Value::Integer(stored.cast_unsigned().into()),
            _ => self.of_i64(stored.into()),
        }
    }

    pub fn of_i64(self, stored: i64) -> Value {
        match self {
            Self::Unsigned => Value::Integer(stored.cast_unsigned().into()),
            Self::Decimal { precision, scale } => {
                decimal(Decimal::from_i64(stored, precision, scale))
            }
            Self::Instant(unit) => Value::Time(unit(stored).as_secs_f64()),
            Self::Clock(field) => Value::Text(field(stored).to_string()),
            Self::Span(unit) => Value::Number(unit(stored).as_secs_f64()),
            _ => Value::Integer(stored.into()),
        }
    }

    pub fn of_bytes(self, stored: ByteArray) -> Value {
        match (self, stored.data()) {
            (Self::Half, &[low, high]) => Value::Number(f16::from_le_bytes([low, high]).into()),
            (Self::Decimal { precision, scale }, _) => {
                decimal(Decimal::from_bytes(stored, precision, scale))
            }
            (Self::Uuid, bytes) => uuid::Uuid::from_slice(bytes)
                .map_or(Value::Garbled, |uuid| Value::Text(uuid.to_string())),
            _ => stored.as_utf8().map_or(Value::Garbled, |text| Value::Text(text.into())),
        }
    }
}

fn unit(unit: &TimeUnit) -> Unit {
    match unit {
        TimeUnit::MILLIS => SignedDuration::from_millis,
        TimeUnit::MICROS => SignedDuration::from_micros,
        TimeUnit::NANOS => SignedDuration::from_nanos,
    }
}

/// Goes by the digits, so that the number is rounded as it would be from a text file.
fn decimal(decimal: Decimal) -> Value {
    let digits = Field::Decimal(decimal).to_string();
    let whole = digits.trim_end_matches('.').parse().map(Value::Integer);
    whole.or_else(|_| digits.parse().map(Value::Number)).unwrap_or(Value::Garbled)
}

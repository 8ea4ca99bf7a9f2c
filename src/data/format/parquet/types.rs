//! Which of Parquet's types are read, and as what.

use arrow_schema::{DECIMAL256_MAX_PRECISION, DataType, TimeUnit};
use jiff::SignedDuration;
use parquet::{
    basic::{ConvertedType, LogicalType, Type as PhysicalType},
    record::Field,
    schema::types::{ColumnDescriptor, Type},
};

/// Turns a count of some unit into a length of time.
pub type Unit = fn(i64) -> SignedDuration;

/// What the values of a column, or of its lists, stand for.
#[derive(Clone, Copy)]
pub enum CellType {
    /// Booleans, floats and decimals, whose Arrow type says all.
    Plain,
    Integer,
    /// A decimal with more digits than Arrow's types hold.
    LongDecimal {
        precision: i32,
        scale: i32,
    },
    /// A date or a timestamp, counted from 1970.
    Instant(Unit),
    /// A duration, or a time of day counted from midnight.
    Duration(Unit),
    /// A time of day as its label, such as `12:30:00.000`.
    TimeLabel(fn(i64) -> Field),
    Text,
    Uuid,
}

impl CellType {
    /// The type of a leaf whose annotation Arrow would drop or refuse, or why it is not read.
    pub fn from_annotation(leaf: &ColumnDescriptor) -> Result<Option<Self>, &'static str> {
        let precision = leaf.type_precision();
        // Old files have only a converted type, and new ones have it too wherever there is one.
        Ok(Some(match (leaf.logical_type_ref(), leaf.converted_type()) {
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), _) => {
                return Err("holds geometries");
            }
            (Some(LogicalType::_Unknown { .. }), ConvertedType::NONE) => return Err(UNKNOWN),
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            (_, ConvertedType::BSON) => return Err("holds BSON documents"),
            (_, ConvertedType::DECIMAL) if precision > DECIMAL256_MAX_PRECISION.into() => {
                Self::LongDecimal { precision, scale: leaf.type_scale() }
            }
            _ if leaf.physical_type() == PhysicalType::INT96 => {
                Self::Instant(SignedDuration::from_micros)
            }
            _ => return Ok(None),
        }))
    }

    /// The type of the values in an Arrow array, or why they are not read.
    pub fn from_arrow(data_type: &DataType) -> Result<Self, &'static str> {
        Ok(match data_type {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                Self::from_arrow(item.data_type())?
            }
            DataType::ListView(item) | DataType::LargeListView(item) => {
                Self::from_arrow(item.data_type())?
            }
            DataType::Struct(fields) if fields.len() == 1 => {
                Self::from_arrow(fields[0].data_type())?
            }
            DataType::Dictionary(_, values) => Self::from_arrow(values)?,
            DataType::Date32 => Self::Instant(|days| SignedDuration::from_hours(24 * days)),
            DataType::Date64 => Self::Instant(SignedDuration::from_millis),
            DataType::Timestamp(it, _) => Self::Instant(unit(*it)),
            DataType::Time32(it) | DataType::Time64(it) | DataType::Duration(it) => {
                Self::Duration(unit(*it))
            }
            DataType::Null | DataType::Boolean => Self::Plain,
            _ if data_type.is_integer() => Self::Integer,
            _ if data_type.is_numeric() => Self::Plain,
            DataType::Interval(_) => {
                return Err("holds intervals, whose months have no one length");
            }
            DataType::Binary | DataType::FixedSizeBinary(_) => return Err("holds raw bytes"),
            _ => return Err(UNKNOWN),
        })
    }

    /// The type for a model that did not learn durations and times of day as seconds.
    pub fn as_stored(self, leaf: &ColumnDescriptor) -> Self {
        match (self, leaf.converted_type()) {
            (_, ConvertedType::TIME_MILLIS) => Self::TimeLabel(|it| Field::TimeMillis(it as i32)),
            (_, ConvertedType::TIME_MICROS) => Self::TimeLabel(Field::TimeMicros),
            (Self::Duration(_), _) => Self::Integer,
            _ => self,
        }
    }

    /// Whether a list of these is read.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Plain | Self::Integer | Self::Duration(_))
    }
}

pub const UNKNOWN: &str = "holds a type that is not known";

/// Why a column that holds neither single values nor lists of numbers is not read.
pub fn nested(root: &Type) -> &'static str {
    let info = root.get_basic_info();
    match (info.logical_type_ref(), info.converted_type()) {
        (Some(LogicalType::Variant(_)), _) => "holds variants",
        (Some(LogicalType::File), _) => "holds references to files",
        (_, ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE) => "holds maps",
        (_, kind) if kind == ConvertedType::LIST || root.is_primitive() => {
            "holds lists of something other than numbers"
        }
        _ => "holds structs",
    }
}

fn unit(unit: TimeUnit) -> Unit {
    match unit {
        TimeUnit::Second => SignedDuration::from_secs,
        TimeUnit::Millisecond => SignedDuration::from_millis,
        TimeUnit::Microsecond => SignedDuration::from_micros,
        TimeUnit::Nanosecond => SignedDuration::from_nanos,
    }
}

//! Writes a Parquet file in row groups, so that memory does not grow with the table.

use std::fs::File;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use rustc_hash::FxHashMap;

use super::value::{Kind, Value};

/// About 15 MB for the widest table.
const LINES_PER_GROUP: usize = 1 << 16;

/// Only the list of its own kind is used.
#[derive(Default)]
struct Column {
    is_present: Vec<i16>,
    integers: Vec<i64>,
    floats: Vec<f64>,
    booleans: Vec<bool>,
    texts: Vec<ByteArray>,
}

pub(super) struct ParquetFile {
    writer: SerializedFileWriter<File>,
    columns: Vec<Column>,
    /// Names repeat, and share their bytes within a group.
    texts: FxHashMap<Box<str>, ByteArray>,
}

impl ParquetFile {
    pub fn new(file: File, columns: &[(&str, Kind)]) -> Result<Self> {
        let field = |&(name, kind): &(&str, Kind)| {
            let (physical, logical) = match kind {
                Kind::Integer => (PhysicalType::INT64, None),
                Kind::Float => (PhysicalType::DOUBLE, None),
                Kind::Boolean => (PhysicalType::BOOLEAN, None),
                Kind::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
            };
            let builder = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            builder.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let fields = columns.iter().map(field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("rankline").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
        Ok(Self { writer, columns: columns.iter().map(|_| Column::default()).collect(), texts: FxHashMap::default() })
    }

    pub fn add(&mut self, values: &[Value]) -> Result<()> {
        for (column, &value) in self.columns.iter_mut().zip(values) {
            column.is_present.push((!matches!(value, Value::Null)).into());
            match value {
                Value::Null => {}
                // Signed, so that differences can be taken.
                Value::Integer(number) => column.integers.push(number.try_into().unwrap_or(i64::MAX)),
                Value::Float(number) => column.floats.push(number),
                Value::Boolean(flag) => column.booleans.push(flag),
                Value::Text(text) => column.texts.push(match self.texts.get(text) {
                    Some(known) => known.clone(),
                    None => self.texts.entry(text.into()).or_insert(text.into()).clone(),
                }),
            }
        }
        if self.columns[0].is_present.len() == LINES_PER_GROUP { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for column in self.columns.iter_mut().map(std::mem::take) {
            let mut writer = group.next_column()?.ok_or(ParquetError::General("a column is missing".into()))?;
            let levels = Some(&column.is_present[..]);
            match writer.untyped() {
                ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&column.integers, levels, None),
                ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&column.floats, levels, None),
                ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&column.booleans, levels, None),
                ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&column.texts, levels, None),
                _ => unreachable!("the schema has no other type"),
            }?;
            writer.close()?;
        }
        self.texts.clear();
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.columns[0].is_present.is_empty() {
            self.write_group()?;
        }
        self.writer.close().map(drop)
    }
}

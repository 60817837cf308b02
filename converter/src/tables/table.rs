//! One table, written line by line as CSV or as Parquet.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::Path;

use super::parquet::ParquetFile;
use super::value::{Kind, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    Csv,
    Parquet,
}

/// Adds a line to a table.
macro_rules! add {
    ($table:expr; $($value:expr),+ $(,)?) => { $table.add(&[$($value.into()),+]) };
}
pub(super) use add;

enum Writer {
    Csv(Box<csv::Writer<File>>),
    Parquet(Box<ParquetFile>),
}

/// Keeps its first failure for later, so that adding a line cannot fail.
pub(super) struct Table {
    writer: Writer,
    failure: Option<io::Error>,
}

/// A spreadsheet would run a cell that starts like a formula, so such a name gets the apostrophe that marks text.
fn as_text(name: &str) -> Cow<'_, str> {
    if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{name}").into() } else { name.into() }
}

fn write_line(writer: &mut csv::Writer<File>, values: &[Value]) -> csv::Result<()> {
    for value in values {
        match *value {
            Value::Null => writer.write_field(""),
            Value::Integer(number) => writer.write_field(itoa::Buffer::new().format(number)),
            Value::Float(number) => writer.write_field(number.to_string()),
            Value::Boolean(flag) => writer.write_field(if flag { "true" } else { "false" }),
            Value::Text(text) => writer.write_field(as_text(text).as_bytes()),
        }?;
    }
    writer.write_record(None::<&[u8]>)
}

impl Table {
    pub fn create(folder: &Path, name: &str, format: TableFormat, columns: &[(&str, Kind)]) -> io::Result<Self> {
        let writer = match format {
            TableFormat::Csv => {
                let path = folder.join(name).with_extension("csv");
                let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 20).from_path(path)?;
                writer.write_record(columns.iter().map(|(name, _)| name))?;
                Writer::Csv(writer.into())
            }
            TableFormat::Parquet => {
                let file = File::create(folder.join(name).with_extension("parquet"))?;
                Writer::Parquet(ParquetFile::new(file, columns)?.into())
            }
        };
        Ok(Self { writer, failure: None })
    }

    pub fn add(&mut self, values: &[Value]) {
        if self.failure.is_none() {
            self.failure = match &mut self.writer {
                Writer::Csv(writer) => write_line(writer, values).err().map(Into::into),
                Writer::Parquet(file) => file.add(values).err().map(Into::into),
            };
        }
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.check()?;
        match self.writer {
            Writer::Csv(mut writer) => writer.flush(),
            Writer::Parquet(file) => Ok(file.finish()?),
        }
    }
}

//! What a cell of a table can hold.

use rankline_analysis::Nanos;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Integer,
    Float,
    Boolean,
    Text,
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Null,
    Integer(u64),
    Float(f64),
    Boolean(bool),
    Text(&'a str),
}

macro_rules! values {
    ($($value:ident: $type:ty => $made:expr,)*) => {$(
        impl<'a> From<$type> for Value<'a> {
            #[inline(always)]
            fn from($value: $type) -> Self {
                $made
            }
        }
    )*};
}

values! {
    number: u64 => Self::Integer(number),
    number: u32 => Self::Integer(number.into()),
    time: Nanos => Self::Integer(time.0),
    number: f64 => Self::Float(number),
    flag: bool => Self::Boolean(flag),
    text: &'a str => Self::Text(text),
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    #[inline(always)]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

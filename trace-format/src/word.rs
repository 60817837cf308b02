//! Every argument of an event is one 64-bit word.

/// A value that fits a word. Zero is what a reader sees when an older writer left the argument out.
pub trait Word: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! integer_words {
    ($($integer:ty),*) => {$(
        impl Word for $integer {
            #[inline(always)]
            fn to_word(self) -> u64 {
                self as u64
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                word as Self
            }
        }
    )*};
}
integer_words!(u32, u64, i64);

impl Word for bool {
    #[inline(always)]
    fn to_word(self) -> u64 {
        self.into()
    }
    #[inline(always)]
    fn from_word(word: u64) -> Self {
        word != 0
    }
}

impl<T: Word> Word for Option<T> {
    #[inline(always)]
    fn to_word(self) -> u64 {
        self.map_or(0, |value| value.to_word().wrapping_add(1))
    }
    #[inline(always)]
    fn from_word(word: u64) -> Self {
        word.checked_sub(1).map(T::from_word)
    }
}

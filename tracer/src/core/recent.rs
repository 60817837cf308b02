//! A cache in front of a hash table. A hit is one comparison.

const SLOTS: usize = 256;

/// The latest value for each of a few addresses. Address 0 starts out with the default value.
pub struct Recent<T>(Box<[(usize, T); SLOTS]>);

impl<T: Copy + Default> Default for Recent<T> {
    fn default() -> Self {
        // Not by way of the stack, which may be as small as 16 KiB.
        let Ok(slots) = vec![(0, T::default()); SLOTS].try_into() else { unreachable!() };
        Self(slots)
    }
}

impl<T: Copy> Recent<T> {
    #[inline(always)]
    fn slot(address: usize) -> usize {
        (address ^ address >> 8) % SLOTS
    }

    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<T> {
        let (known, value) = self.0[Self::slot(address)];
        (known == address).then_some(value)
    }

    pub fn put(&mut self, address: usize, value: T) -> T {
        self.0[Self::slot(address)] = (address, value);
        value
    }
}

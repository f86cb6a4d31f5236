//! Untracked memory for the wrapper's own use.

use crate::allocator::Next;
use crate::shadow;
use crate::system::keeping_errno;

/// It has no destructor, so unwinding leaks it.
pub struct Scratch {
    pub address: usize,
    size: usize,
}

impl Scratch {
    pub fn new(size: usize) -> Option<Self> {
        // SAFETY: `malloc` accepts any size.
        let address = keeping_errno(|| unsafe { Next::Malloc.call([size, 0, 0]) });
        (address != 0).then_some(Self { address, size })
    }

    pub fn free(self) {
        shadow::clear(self.address, self.size);
        // SAFETY: the block came from this allocator, and `self` was its only owner.
        unsafe { Next::Free.call([self.address, 0, 0]) };
    }
}

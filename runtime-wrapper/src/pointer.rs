//! A pointer argument with its provenance, and the checks that interceptors make through it.

use core::ffi::{c_char, c_void};
use core::ptr;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bsan_abi::memory::NULL_PAGE_END;
use bsan_abi::{Provenance, entry};

use crate::shadow;
use crate::system::WORD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub address: usize,
    pub provenance: Provenance,
}

impl Pointer {
    pub const NULL: Self = Self::unknown(0);

    pub const fn unknown(address: usize) -> Self {
        Self { address, provenance: Provenance::UNKNOWN }
    }

    pub fn is_null(self) -> bool {
        self.address == 0
    }

    pub fn raw<T>(self) -> *mut T {
        self.address as *mut T
    }

    pub fn plus(self, offset: usize) -> Self {
        Self { address: self.address.wrapping_add(offset), ..self }
    }

    /// Gives this pointer's provenance to a result that points into the same object, or is null.
    pub fn derive(self, result: Self) -> Self {
        if result.is_null() { Self::NULL } else { Self { address: result.address, ..self } }
    }

    /// The pointer, unless the kernel or libc would refuse or ignore it without an access.
    pub fn optional(self) -> Option<Self> {
        (self.address >= NULL_PAGE_END).then_some(self)
    }

    #[inline(always)]
    fn is_cached(self, size: usize, start: &AtomicUsize, end: &AtomicUsize) -> bool {
        start.load(Relaxed) <= self.address
            && self.address.saturating_add(size) <= end.load(Relaxed)
            && shadow::header(self.provenance).key.load(Relaxed) == self.provenance.0
    }

    #[inline(always)]
    pub fn read(self, size: usize) {
        let header = shadow::header(self.provenance);
        if size != 0 && !self.is_cached(size, &header.read_start, &header.read_end) {
            // SAFETY: the core accepts any range, and a null site.
            unsafe { entry::__bsan_read(self.address, size, self.provenance, ptr::null()) };
        }
    }

    /// Checks a write that leaves the shadow to the caller.
    #[inline(always)]
    pub fn check_write(self, size: usize) {
        let header = shadow::header(self.provenance);
        if size != 0 && !self.is_cached(size, &header.write_start, &header.write_end) {
            // SAFETY: the core accepts any range, and a null site.
            unsafe { entry::__bsan_write(self.address, size, self.provenance, ptr::null()) };
        }
    }

    /// Checks a write of bytes without provenance.
    #[inline]
    pub fn write(self, size: usize) {
        self.check_write(size);
        shadow::clear(self.address, size);
    }

    /// Checks that a copy of so many bytes to this pointer does not overlap its source.
    #[inline(always)]
    pub fn apart_from(self, source: Self, size: usize) {
        if let Some(shared @ 1..) = size.checked_sub(self.address.abs_diff(source.address)) {
            // SAFETY: the core accepts any addresses, and a null site.
            unsafe { entry::__bsan_overlap(self.address, source.address, shared, ptr::null()) };
        }
    }

    /// Notes that up to so many bytes may have been written, which is not sure enough for a check.
    pub fn may_write(self, size: usize) {
        if self.optional().is_some() {
            shadow::marks::erase(self.address, size);
        }
    }

    /// Checks a read of bytes that leave the program, if there are any.
    pub fn output(self, size: usize) {
        self.read_if_given(size);
        shadow::expose_stored(self.address, size);
    }

    pub fn expose(self) {
        // SAFETY: the core accepts any address with any word.
        unsafe { entry::__bsan_expose(self.address, self.provenance) }
    }

    pub fn read_if_given(self, size: usize) {
        if self.optional().is_some() {
            self.read(size);
        }
    }

    pub fn write_if_given(self, size: usize) {
        if self.optional().is_some() {
            self.write(size);
        }
    }

    /// Checks the read of a C string, and returns its length.
    ///
    /// # Safety
    /// The program must be about to read the string itself.
    #[inline]
    pub unsafe fn read_string(self) -> usize {
        // A dangling pointer is reported before it can fault.
        self.read(1);
        // SAFETY: the caller's promise.
        let length = unsafe { libc::strlen(self.raw::<c_char>()) };
        self.read(length + 1);
        length
    }

    /// As [`Self::read_string`], for a string that need not end within `limit` bytes.
    pub unsafe fn read_string_within(self, limit: usize) -> usize {
        self.read(limit.min(1));
        // SAFETY: the caller's promise.
        let length = unsafe { libc::strnlen(self.raw::<c_char>(), limit) };
        self.read(limit.min(length + 1));
        length
    }

    /// As [`Self::read_string`], for a string that may be left out.
    pub unsafe fn read_string_if_given(self) {
        if self.optional().is_some() {
            // SAFETY: the caller's promise.
            unsafe { self.read_string() };
        }
    }

    /// Checks and makes a read of plain data.
    ///
    /// # Safety
    /// The program must be about to read a `T` there itself.
    pub unsafe fn get<T: Copy>(self) -> T {
        self.read(size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe { self.raw::<T>().read_unaligned() }
    }

    /// As [`Self::get`], for a pointer.
    pub unsafe fn load(self) -> Self {
        // SAFETY: the caller's promise.
        let address = unsafe { self.get() };
        Self { address, provenance: shadow::load(self.address, address) }
    }

    /// Checks and makes a write of a pointer.
    ///
    /// # Safety
    /// The program must have asked for a pointer to be written there.
    pub unsafe fn store(self, value: Self) {
        self.check_write(WORD);
        // SAFETY: the caller's promise.
        unsafe { self.raw::<*mut c_void>().write_unaligned(value.raw()) };
        shadow::store_through(self.address, value.address, value.provenance, self.provenance);
    }
}
